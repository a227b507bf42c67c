// What is read of the Jobs and pods that Kubernetes lists. It leaves out any field that is empty.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::kube {

struct KubeTermination {
  int exit_code = 0;
  std::string reason;
  std::string message;

  void fields(Shape& shape) {
    shape.field("exitCode", exit_code);
    shape.defaulted("reason", reason);
    shape.defaulted("message", message);
  }
};

struct KubeContainerState {
  std::optional<KubeTermination> terminated;

  void fields(Shape& shape) { shape.field("terminated", terminated); }
};

struct KubeContainer {
  std::string name;
  KubeContainerState state;

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.defaulted("state", state);
  }
};

struct KubeCondition {
  std::string type;
  std::string status;

  void fields(Shape& shape) {
    shape.field("type", type);
    shape.field("status", status);
  }
};

struct KubeStatus {
  std::string completed_indexes;  ///< Of a Job: "1,3-5".
  std::vector<KubeCondition> conditions;
  std::vector<KubeContainer> containers;  ///< Of a pod.

  void fields(Shape& shape) {
    shape.defaulted("completedIndexes", completed_indexes);
    shape.defaulted("conditions", conditions);
    shape.defaulted("containerStatuses", containers);
  }
};

struct KubeMetadata {
  std::string name;
  std::map<std::string, std::string, std::less<>> annotations;

  void fields(Shape& shape) {
    shape.defaulted("name", name);
    shape.defaulted("annotations", annotations);
  }
};

struct KubeObject {
  std::string kind;
  KubeMetadata metadata;
  KubeStatus status;

  void fields(Shape& shape) {
    shape.field("kind", kind);
    shape.field("metadata", metadata);
    shape.defaulted("status", status);
  }
  /// Empty if it has none.
  [[nodiscard]] std::string_view annotation(std::string_view key) const {
    const auto found = metadata.annotations.find(key);
    return found != metadata.annotations.end() ? found->second : std::string_view();
  }
};

struct KubeList {
  std::vector<KubeObject> items;

  void fields(Shape& shape) { shape.field("items", items); }
};

}  // namespace cofferdam::kube
