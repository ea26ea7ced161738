#pragma once

#include "profiler/diagnosis/diagnosis.h"
#include "profiler/export/json_writer.h"

namespace glassine::profiler {

// The critical path, the findings and the notes, for a terminal of 80 columns.
std::string diagnosis_text(const Diagnosis& diagnosis);

// Breaks lines between words. Each line but the first starts with `indent` spaces.
std::string wrapped(std::string_view text, size_t indent);

// These write the members of an object.
void write_finding(const Finding& finding, JsonWriter& json);
void write_rank_causes(const RankDigest& rank, JsonWriter& json);
void write_cluster_member(const RankDigest& rank, const RankInCluster& member, const Cluster& cluster,
                          JsonWriter& json);
void write_collective_row(const CollectiveRow& row, JsonWriter& json);

}  // namespace glassine::profiler
