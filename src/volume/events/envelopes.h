#pragma once

#include <string>

#include "volume/events/event_source.h"

namespace moulin::volume {

/// What a queue's message says was written, as URLs of this `scheme`. It reads the events of S3, MinIO and OSS: bare,
/// in base64, or inside a notification of SNS, MNS or EventBridge. Other events name no URL. A message that is none of
/// these is `incomplete`, and never an error.
Event ReadEnvelope(const std::string& message, const std::string& scheme);

}  // namespace moulin::volume
