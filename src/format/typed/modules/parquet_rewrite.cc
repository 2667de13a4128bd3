#include "format/typed/parquet_rewrite.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>

#include <exception>

namespace moulin::format {
namespace {

using arrow::Result;
using arrow::Status;

/// Keeps an exception of ours, which Arrow's code between us and its cause is not written to pass on.
template <typename Work>
Status Catching(std::exception_ptr& failure, const Work& work) {
  try {
    work();
    return Status::OK();
  } catch (...) {
    if (!failure) failure = std::current_exception();
    return Status::IOError("the store failed");
  }
}

class Source final : public arrow::io::RandomAccessFile {
 public:
  Source(storage::ObjectReader& object, std::exception_ptr& failure) : object_(object), failure_(failure) {}

  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }
  Result<int64_t> GetSize() override { return object_.Info().size; }
  Result<int64_t> Tell() const override { return position_; }

  Status Seek(int64_t position) override {
    position_ = position;
    return Status::OK();
  }

  Result<int64_t> Read(int64_t size, void* out) override {
    int64_t count = 0;
    ARROW_RETURN_NOT_OK(Catching(failure_, [&] {
      count = static_cast<int64_t>(object_.ReadAt(position_, std::span(static_cast<char*>(out), size)));
    }));
    position_ += count;
    return count;
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::ResizableBuffer> buffer, arrow::AllocateResizableBuffer(size));
    ARROW_ASSIGN_OR_RAISE(const int64_t count, Read(size, buffer->mutable_data()));
    ARROW_RETURN_NOT_OK(buffer->Resize(count));
    return buffer;
  }

 private:
  storage::ObjectReader& object_;
  std::exception_ptr& failure_;
  int64_t position_ = 0;
};

class Sink final : public arrow::io::OutputStream {
 public:
  Sink(storage::ObjectWriter& object, std::exception_ptr& failure) : object_(object), failure_(failure) {}

  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }
  Result<int64_t> Tell() const override { return position_; }

  using OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    position_ += size;
    return Catching(failure_, [&] { object_.Append({static_cast<const char*>(data), static_cast<size_t>(size)}); });
  }

 private:
  storage::ObjectWriter& object_;
  std::exception_ptr& failure_;
  int64_t position_ = 0;
};

template <typename Type>
void CopyValues(parquet::ColumnReader& from, parquet::ColumnWriter& to) {
  constexpr int64_t kStep = 1024;
  auto& reader = dynamic_cast<parquet::TypedColumnReader<Type>&>(from);
  auto& writer = dynamic_cast<parquet::TypedColumnWriter<Type>&>(to);
  std::array<int16_t, kStep> definitions{};
  std::array<int16_t, kStep> repetitions{};
  std::array<typename Type::c_type, kStep> values{};
  while (reader.HasNext()) {
    int64_t present = 0;
    const int64_t count = reader.ReadBatch(kStep, definitions.data(), repetitions.data(), values.data(), &present);
    if (count == 0) throw parquet::ParquetException("a page has fewer values than it counts");
    writer.WriteBatch(count, definitions.data(), repetitions.data(), values.data());
  }
}

void CopyColumn(parquet::ColumnReader& from, parquet::ColumnWriter& to) {
  switch (from.type()) {
    case parquet::Type::BOOLEAN:
      return CopyValues<parquet::BooleanType>(from, to);
    case parquet::Type::INT32:
      return CopyValues<parquet::Int32Type>(from, to);
    case parquet::Type::INT64:
      return CopyValues<parquet::Int64Type>(from, to);
    case parquet::Type::INT96:
      return CopyValues<parquet::Int96Type>(from, to);
    case parquet::Type::FLOAT:
      return CopyValues<parquet::FloatType>(from, to);
    case parquet::Type::DOUBLE:
      return CopyValues<parquet::DoubleType>(from, to);
    case parquet::Type::BYTE_ARRAY:
      return CopyValues<parquet::ByteArrayType>(from, to);
    default:
      return CopyValues<parquet::FLBAType>(from, to);
  }
}

void Rewrite(const std::shared_ptr<Source>& source, int group, const std::shared_ptr<Sink>& sink) {
  parquet::ReaderProperties reading;
  reading.enable_buffered_stream();
  reading.set_page_checksum_verification(true);
  const auto reader = parquet::ParquetFileReader::Open(source, reading);
  const auto root = std::static_pointer_cast<parquet::schema::GroupNode>(reader->metadata()->schema()->schema_root());
  parquet::WriterProperties::Builder writing;
  writing.disable_dictionary()->disable_statistics()->disable_write_page_index();
  const auto writer = parquet::ParquetFileWriter::Open(sink, root, writing.build());
  const auto from = reader->RowGroup(group);
  parquet::RowGroupWriter& to = *writer->AppendRowGroup();
  for (int i = 0; i < reader->metadata()->num_columns(); ++i) CopyColumn(*from->Column(i), *to.NextColumn());
  writer->Close();
}

}  // namespace
}  // namespace moulin::format

void MoulinRewriteRowGroup(moulin::storage::ObjectReader& file, int group, moulin::storage::ObjectWriter& out) {
  namespace format = moulin::format;
  std::exception_ptr failure;
  try {
    format::Rewrite(std::make_shared<format::Source>(file, failure), group,
                    std::make_shared<format::Sink>(out, failure));
  } catch (...) {
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
  out.Finish();
}
