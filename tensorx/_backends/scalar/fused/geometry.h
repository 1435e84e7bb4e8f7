// The sizes of a convolution or a pooling, as a FusedJob holds them.
#pragma once

#include "../fused_job.h"
#include "../lanes.h"

TX_BEGIN

// The caller sees to it that every position in a padded image fits 32 bits.
struct Geometry {
  i64 images, channels, height, width, out_channels, out_height, out_width;
  i64 taps_down, taps_across, step_down, step_across, pad_down, pad_across, gap_down, gap_across;
  i64 groups;

  static TX_FN const Geometry& of(const FusedJob& job) {
    return *reinterpret_cast<const Geometry*>(job.sizes);
  }
  TX_FN i64 plane() const { return height * width; }
  TX_FN i64 out_plane() const { return out_height * out_width; }
  TX_FN i64 taps() const { return taps_down * taps_across; }
};

TX_END
