#pragma once

// The module "orc", on Apache ORC's own library. Arrow's adapter for it counts times in 64 bits of nanoseconds, and so
// refuses the 9999-12-31 that warehouses write for "no end".

#include "format/typed/typed_file.h"

/// The caller owns the result, which does not keep `object`.
extern "C" moulin::format::TypedFile* MoulinOpenOrc(moulin::storage::ObjectReader& object);
