#pragma once

#include <memory>
#include <thread>

#include "server/dashboard/routes.h"

namespace moulin::server {

class Optimizing;

/// Answers `/healthz`, with 200 while the catalog can be read and otherwise 503. Other requests go to the dashboard,
/// the optimizing service or the Iceberg REST catalog, once their origin, token and size have passed.
class HttpServer {
 public:
  /// Throws UnavailableError if it cannot listen.
  HttpServer(const dashboard::Site& site, const Address& address, Optimizing& optimizing);
  ~HttpServer();

  int Port() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
  std::jthread thread_;
};

}  // namespace moulin::server
