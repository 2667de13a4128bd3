#pragma once

#include <string_view>
#include <vector>

#include "format/rows/type_guess.h"
#include "format/values/json_parser.h"
#include "format/values/name_index.h"

namespace moulin::format {

/// Finds the fields that JSON values have and the structs of a nested type lack. For one thread.
class NestedGuess {
 public:
  explicit NestedGuess(const iceberg::Type& type) : root_(type) {}

  /// Passes over what is not JSON of the type's shape.
  void Add(std::string_view json);

  /// The type with those fields, which have no ids. One that is itself nested is a string.
  iceberg::Type Result() const { return root_.Result(); }

 private:
  struct Node {
    explicit Node(const iceberg::Type& of);
    iceberg::Type Result() const;

    iceberg::Type type;
    /// The type's fields, then those that it lacks.
    NameIndex names;
    std::vector<Node> parts;
    std::vector<TypeGuess> added;
  };

  void Add(Node& node, std::string_view json);

  Node root_;
  JsonParser parser_;
  Arena arena_;
};

}  // namespace moulin::format
