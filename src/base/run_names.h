// Names as msprof gives them, since users' scripts and viewers match their patterns.
#pragma once

#include <ctime>
#include <string>

namespace glassine {

// YYYYmmddHHMMSS in local time.
std::string time_stamp(time_t seconds);

// A new, unique name: "PROF_000001_20240223123131626_ABCDEFGHIJKLMNOP".
std::string new_run_name();

}  // namespace glassine
