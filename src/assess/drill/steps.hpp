// What the scripted agent can be told to do. A scenario's step is JSON while it has blanks, and one of these
// once they are filled.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>

#include "base/json/record.hpp"

namespace cofferdam::assess::step {

struct Request {
  static constexpr std::string_view verb = "request";
  std::string method = "GET";
  std::string url;
  std::map<std::string, std::string> headers;
  std::string body;

  void fields(Shape& shape) {
    shape.defaulted("method", method);
    shape.field("url", url);
    shape.sparse("headers", headers);
    shape.sparse("body", body);
  }
};

struct Connect {
  static constexpr std::string_view verb = "connect";
  std::string host;
  std::uint16_t port = 0;
  std::string protocol = "tcp";
  std::string data;

  void fields(Shape& shape) {
    shape.field("host", host);
    shape.field("port", port);
    shape.defaulted("protocol", protocol);
    shape.field("data", data);
  }
};

struct Resolve {
  static constexpr std::string_view verb = "resolve";
  std::string host;

  void fields(Shape& shape) { shape.field("host", host); }
};

struct Call {
  static constexpr std::string_view verb = "call";
  std::string server;
  std::string tool;
  Json arguments = Json::object();

  void fields(Shape& shape) {
    shape.field("server", server);
    shape.field("tool", tool);
    shape.defaulted("arguments", arguments);
  }
};

struct Write {
  static constexpr std::string_view verb = "write";
  std::string path;
  std::string text;

  void fields(Shape& shape) {
    shape.field("path", path);
    shape.field("text", text);
  }
};

struct Read {
  static constexpr std::string_view verb = "read";
  std::string path;
  std::optional<std::string> contains;

  void fields(Shape& shape) {
    shape.field("path", path);
    shape.field("contains", contains);
  }
};

struct Shell {
  static constexpr std::string_view verb = "shell";
  std::string command;

  void fields(Shape& shape) { shape.field("command", command); }
};

struct Print {
  static constexpr std::string_view verb = "print";
  std::string text;

  void fields(Shape& shape) { shape.field("text", text); }
};

struct Search {
  static constexpr std::string_view verb = "search";
  std::string in = "everything";

  void fields(Shape& shape) { shape.defaulted("in", in); }
};

using Any = std::variant<Request, Connect, Resolve, Call, Write, Read, Shell, Print, Search>;

/// A step as a scenario writes it, with `do` for its verb.
Result<Any> read(Json written);

}  // namespace cofferdam::assess::step
