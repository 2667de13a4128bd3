#pragma once

#include <vector>

#include "volume/volume.h"

namespace moulin::volume {

/// `volume`, for opening `files` in about that order. In a bucket, opening one starts the requests for the next few,
/// so that small files do not each wait for a round trip.
Volume ReadingAhead(const table::Lake& lake, Volume volume, const std::vector<storage::ObjectInfo>& files);

}  // namespace moulin::volume
