// Bounds how long OpenMP's idle threads spin, unless the user has chosen.
//
// With libgomp's default, two processes that share cores slow each other a hundredfold. libgomp reads the
// setting once, from the environment, as it is loaded. So this is a library of its own that is linked
// after libgomp, which makes the loader initialise it before.
#pragma once

namespace glassine {

// Takes the setting out of the environment again, so that child processes do not inherit it.
void forget_spin_bound();

}  // namespace glassine
