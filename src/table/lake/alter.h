#pragma once

#include <string>
#include <vector>

#include "table/model/definition.h"

namespace moulin::table {

/// A column, then the struct fields inside it. A list's element is "element", and a map's parts are "key" and "value".
using ColumnPath = std::vector<std::string>;

/// Null if there is none.
iceberg::Field* FindColumn(Definition& definition, const ColumnPath& path);
/// Throws InputError if there is none.
iceberg::Field& ColumnAt(Definition& definition, const ColumnPath& path);

/// Adds `field` to the table, or to the struct at `parent`.
void AddColumn(Definition& definition, const ColumnPath& parent, iceberg::Field field);
void DropColumn(Definition& definition, const ColumnPath& path);
/// Properties that name the column follow it.
void RenameColumn(Definition& definition, const ColumnPath& path, const std::string& name);
/// Only to a type that holds every value of the old one. The field ids in `type` are ignored.
void WidenColumn(Definition& definition, const ColumnPath& path, const iceberg::Type& type);

}  // namespace moulin::table
