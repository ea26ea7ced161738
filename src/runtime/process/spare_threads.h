#pragma once

namespace glassine {

// How many of `wanted` further threads the system lets this process start now. It finds out by starting them.
int spare_threads(int wanted);

}  // namespace glassine
