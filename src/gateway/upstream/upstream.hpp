// The gateway's connection to an MCP server, over either transport.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "base/os/process.hpp"
#include "gateway/mcp/framing.hpp"
#include "gateway/mcp/message.hpp"
#include "net/http/client.hpp"

namespace cofferdam::gateway {

/// Called on the upstream's threads, and never after it is destroyed.
struct UpstreamListener {
  FrameHandler message;
  std::function<void(const std::string& why)> closed;
};

/// Thread-safe. Destroying it ends the connection, and the server if it was started for it.
class Upstream {
 public:
  virtual ~Upstream() = default;
  virtual Status send(const RpcMessage& message) = 0;
  /// Nothing more will be sent. `closed` follows once the server has said all that it has to.
  virtual void finish_sending() = 0;
};

/// Opens a new connection: a client's session has one to itself.
using Connector = std::function<Result<std::unique_ptr<Upstream>>(UpstreamListener)>;

/// A stdio server that was started.
class ServerProcess {
 public:
  /// Ends it, if it has not ended.
  virtual ~ServerProcess() = default;
  /// After its output has ended: "exited with 1".
  virtual std::string describe_end() = 0;
};

/// Starts a server with these as its standard input and output.
using ServerStarter = std::function<Result<std::unique_ptr<ServerProcess>>(int input, int output)>;

Connector stdio_connector(ServerStarter start);
/// Starts servers on the host, with our standard error.
ServerStarter host_server(ProcessOptions options);

/// Streamable HTTP. `headers` go with every request.
Connector http_connector(std::string url, net::HttpHeaders headers, net::HttpClientOptions options);

}  // namespace cofferdam::gateway
