# cmake -DFOLDER=... -DOUTPUT=... -P Embed.cmake writes the text files of a folder as the source behind
# server/dashboard/page_files.h.
file(GLOB_RECURSE names RELATIVE "${FOLDER}" "${FOLDER}/*")
set(entries "")
foreach(name IN LISTS names)
  file(READ "${FOLDER}/${name}" text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"server/dashboard/page_files.h\"

const std::map<std::string_view, std::string_view>& moulin::server::dashboard::PageFiles() {
  static const std::map<std::string_view, std::string_view> kFiles = {
${entries}  };
  return kFiles;
}
")
