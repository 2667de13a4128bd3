#pragma once

#include "table/lake/lake.h"

namespace moulin::table {

/// Why RewriteManifests is due, or nothing. Our own commits join manifests as they go, so it is seldom.
std::string ManifestRewriteDue(const Lake& lake, const Table& table);

/// Joins the small manifests of every store.
void RewriteManifests(const Lake& lake, ObjectId table);

}  // namespace moulin::table
