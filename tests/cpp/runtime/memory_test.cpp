#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "glassine/memory.h"
#include "runtime/memory/pool.h"

namespace glassine::memory {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

TEST(Allocator, ReusesAlignedBlocksAndCountsWholeGrains) {
  for (size_t bytes = 1; bytes < 50'000'000; bytes += bytes / 3 + 1) {
    const size_t before = usage().allocated;
    Block block(bytes);
    EXPECT_EQ(usage().allocated - before, (bytes + 511) / 512 * 512);
    EXPECT_GE(bytes_of(size_class_of(bytes)), bytes);
    EXPECT_LE(bytes_of(size_class_of(bytes)), bytes + std::max<size_t>(bytes / 8, 511));
    const auto first = reinterpret_cast<uintptr_t>(block.data());
    EXPECT_EQ(first % 64, 0);
    block = {};
    EXPECT_EQ(reinterpret_cast<uintptr_t>(Block(bytes).data()), first);
    EXPECT_EQ(usage().allocated, before);
  }
}

TEST(Allocator, EverChangingSizesDoNotFillTheCache) {
  constexpr size_t kLargest = 256 * kMiB;
  runtime::empty_cache();
  for (size_t bytes = kLargest / 64; bytes < kLargest; bytes += bytes / 8) const Block block(bytes);
  EXPECT_LE(usage().reserved - usage().allocated, 3 * kLargest);
}

TEST(Regions, FreedNeighboursMergeAndTheSmallestHoleServes) {
  Regions regions;
  regions.set_growth(8 * kMiB, 8 * kMiB);
  std::vector<std::byte*> blocks(8);
  for (std::byte*& block : blocks) block = regions.take(kMiB, SIZE_MAX);
  for (const int i : {0, 2, 1, 6}) regions.give(blocks[i], kMiB);
  EXPECT_EQ(regions.take(4 * kMiB, 0), nullptr);
  EXPECT_EQ(regions.take(kMiB, 0), blocks[6]);
  EXPECT_EQ(regions.take(3 * kMiB, 0), blocks[0]);
  EXPECT_EQ(regions.reserved(), 8 * kMiB);
}

TEST(Regions, RandomUseKeepsEveryBlockIntactAndWithinTheRoom) {
  constexpr size_t kCap = 24 * kMiB;
  std::mt19937 random(8);
  Regions regions;
  regions.set_growth(5 * kMiB, 3 * kMiB);
  std::vector<std::tuple<std::byte*, size_t, std::byte>> live;
  const auto release = [&](size_t i) {
    const auto [data, bytes, mark] = live[i];
    for (size_t at = 0; at < bytes; at += kGrain) ASSERT_EQ(data[at], mark);
    regions.give(data, bytes);
    live.erase(live.begin() + static_cast<int64_t>(i));
  };
  for (int step = 0; step < 4000; ++step) {
    const size_t bytes = kGrain * (1 + random() % (size_t{1} << random() % 13));
    std::byte* data = random() % 9 < 5 ? regions.take(bytes, kCap - regions.reserved()) : nullptr;
    if (data) {
      live.emplace_back(data, bytes, static_cast<std::byte>(step));
      std::memset(data, step, bytes);
    } else if (!live.empty()) {
      release(random() % live.size());
    }
    if (step % 97 == 0) regions.trim();
    ASSERT_LE(regions.reserved(), kCap);
  }
  while (!live.empty()) release(0);
  regions.trim();
  EXPECT_EQ(regions.reserved(), 0);
  EXPECT_TRUE(regions.mapped().empty());
}

}  // namespace
}  // namespace glassine::memory
