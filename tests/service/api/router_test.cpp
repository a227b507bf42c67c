#include "service/api/router.hpp"

#include "base/text/text.hpp"
#include "service/api/assets.hpp"
#include "service/api/operations.hpp"
#include "support/testing.hpp"

namespace cofferdam::service {
namespace {

TEST(Router, MatchesWholeSegments) {
  EXPECT_EQ(match_path("/a/{x}/b", "/a/one%2Ftwo/b"), (PathParameters{{"x", "one/two"}}));
  for (const char* path : {"/a//b", "/a/x/b/", "/a/x/y/b", "/a/%00/b", "/a/%zz/b", "/%61/x/b"}) {
    EXPECT_FALSE(match_path("/a/{x}/b", path)) << path;
  }
}

TEST(Router, TheDescriptionListsExactlyTheOperationsAndTheirRoles) {
  const Json description = json(assets().find("openapi.json").value());
  std::size_t described = 0;
  for (const auto& [path, methods] : description["paths"].members()) described += methods.members().size();
  EXPECT_EQ(described, all_operations().size());

  for (const Operation& operation : all_operations()) {
    const Json& entry = description["paths"][operation.path][lower(operation.method)];
    Json security = operation.open ? Json::array() : Json();
    for (const Role role : operation.roles)
      security.push(Json::object({{"bearer", Json::array({name_of(role)})}}));
    EXPECT_EQ(entry["operationId"].text(), operation.id);
    EXPECT_EQ(entry["security"], security) << operation.id;
    EXPECT_FALSE(operation.open && operation.path.starts_with("/v1")) << operation.id;
  }
}

}  // namespace
}  // namespace cofferdam::service
