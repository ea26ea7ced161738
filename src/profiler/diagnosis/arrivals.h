// What a rank must tell the others about its place in the job and its collectives.
#pragma once

#include "profiler/analysis/communication.h"
#include "profiler/diagnosis/digest.h"

namespace glassine::profiler {

// From the metadata of its process groups; -1 if that names no pipeline.
int32_t pipeline_stage(const Trace& trace);

// Fills in the arrivals, messages and links of a digest that has its steps.
void add_arrivals(const Communication& traffic, RankDigest& digest);

}  // namespace glassine::profiler
