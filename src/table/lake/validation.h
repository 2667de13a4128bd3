#pragma once

#include "table/model/definition.h"

namespace moulin::table {

/// Gives a new table its key, partitioning and properties. `definition` has only columns so far.
/// This and the functions of alter.h throw InputError for what cannot work.
Definition CompleteDefinition(Definition definition, const std::vector<std::string>& key,
                              const std::vector<PartitionTerm>& partitioning, const Properties& properties);

/// Checks what no single change can: that names, key, partitioning and properties agree with each other.
void Validate(const Definition& definition);

}  // namespace moulin::table
