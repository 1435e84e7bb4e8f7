// The reducers by name and dtype. Any other dtype is cast to the next wider one that is here.
#pragma once

#include "lookup.h"
#include "reducers.h"

TX_BEGIN

template <class T>
using Extremes = List<Named<"max", Folded<T, T, Greatest>>, Named<"min", Folded<T, T, Least>>>;

template <class T>
using IntegerReducers =
    Joined<List<Named<"sum", Folded<Choose<sizeof(T) == 8, u64, T>, u64, Plus>, T>>, Extremes<T>>;

template <class T>
using FloatReducers =
    Joined<List<Named<"sum", Sum<T>>, Named<"prod", Product<T>>, Named<"var", Variance<T>>,
                Named<"nanmax", Folded<T, T, SkippingNan<true>>>,
                Named<"nanmin", Folded<T, T, SkippingNan<false>>>>,
           Extremes<T>>;

template <Name name, int p> using Norms =
    List<Named<name, FloatNorm<p>>, Named<name, ScaledNorm<p>>>;

using Reducers = Joined<
    List<Named<"any", Truth<true>>, Named<"all", Truth<false>>, Named<"max", Truth<true>>,
         Named<"min", Truth<false>>, Named<"prod", Folded<u64, u64, Times>>,
         Named<"prod", Folded<u64, u64, Times>, i64>, Named<"norm", ScaledNorm<0>>>,
    IntegerReducers<i8>, IntegerReducers<i16>, IntegerReducers<i32>, IntegerReducers<i64>,
    IntegerReducers<u8>, IntegerReducers<u16>, IntegerReducers<u32>, IntegerReducers<u64>,
    FloatReducers<float>, FloatReducers<double>, Norms<"norm2", 2>, Norms<"norm3", 3>,
    Norms<"norm4", 4>>;

TX_END
