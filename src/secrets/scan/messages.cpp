#include "secrets/scan/messages.hpp"

#include "base/json/record.hpp"

namespace cofferdam::secrets {

void FileToSearch::fields(Shape& shape) {
  shape.sparse("form", form);
  shape.sparse("role", role);
  shape.sparse("offset", offset);
  shape.field("size", size);
}

void SearchedFile::fields(Shape& shape) {
  shape.sparse("content", content);
  shape.sparse("found", found);
}

void SearchedFiles::fields(Shape& shape) {
  shape.field("files", files);
}

void SearchFiles::fields(Shape& shape) {
  shape.field("files", files);
  shape.field("known", known);
  shape.field("max_size", max_size);
  shape.field("values", values);
}

void BlobIds::fields(Shape& shape) {
  shape.field("ids", ids);
  shape.sparse("shared", shared);
}

void LookUpPaths::fields(Shape& shape) {
  shape.field("paths", paths);
}

void BlobToSearch::fields(Shape& shape) {
  shape.field("id", id);
  shape.field("role", role);
}

void SearchPack::fields(Shape& shape) {
  shape.field("blobs", blobs);
  shape.field("max_size", max_size);
}

}  // namespace cofferdam::secrets
