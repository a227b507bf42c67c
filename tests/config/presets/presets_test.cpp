#include "config/presets/presets.hpp"

#include "config/config_text.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "policy/routes/table.hpp"

namespace cofferdam::config {
namespace {

/// The routes of a config, to put requests to.
class PresetRoutes {
 public:
  explicit PresetRoutes(std::string_view toml)
      : table_(
            must(policy::RouteTable::make(must(config_from_toml(Scratch(), toml)).network->broker.routes))) {}

  [[nodiscard]] bool allows(const std::string& method, const std::string& host, std::string_view target,
                            std::string_view body = "") const {
    Json arguments = policy::request_arguments(method, must(policy::RequestTarget::parse(target)), false);
    if (!body.empty()) arguments.set("body", json(body));
    return table_.decide({.host = host}, policy::route_call::request, {arguments}, true).route != nullptr;
  }

  [[nodiscard]] bool allows_git(std::string_view tool, std::string_view arguments) const {
    return table_.decide({.host = "github.com"}, tool, {json(arguments)}, true).route != nullptr;
  }

 private:
  policy::RouteTable table_;
};

std::string user_block(std::string_view block) {
  return fmt::format(R"({{"messages": [{{"role": "user", "content": [{}]}}]}})", block);
}

TEST(Presets, AnthropicAllowsInferenceAndNoFetchOrUpload) {
  const PresetRoutes strict(R"(use = ["claude-code"])");
  const PresetRoutes open("use = ['claude-code']\n[preset.claude-code]\nweb = true\nuploads = true");
  const std::string host = "api.anthropic.com";
  for (const std::string& body :
       {std::string(
            R"({"tools": [{"name": "Bash"}, {"type": "bash_20250124"}], "messages": [{"content": "hi"}]})"),
        user_block(R"({"type": "image", "source": {"type": "base64"}})"),
        user_block(R"({"type": "tool_use", "input": {"source": {"type": "url"}}})")}) {
    EXPECT_TRUE(strict.allows("POST", host, "/v1/messages?beta=true", body)) << body;
  }
  for (const std::string& body :
       {std::string(R"({"tools": [{"name": "Bash"}, {"type": "web_fetch_20250910"}]})"),
        std::string(R"({"tools": [{"type": "not_invented_yet_20300101"}]})"),
        std::string(R"({"mcp_servers": [{}]})"), user_block(R"({"source": {"type": "url"}})"),
        user_block(R"({"content": [{"source": {"type": "url"}}]})"),
        user_block(
            R"({"content": [{"source": {"type": "content", "content": [{"source": {"type": "url"}}]}}]})")}) {
    EXPECT_FALSE(strict.allows("POST", host, "/v1/messages", body)) << body;
    EXPECT_FALSE(strict.allows("POST", host, "/v1/messages/count_tokens", body)) << body;
    EXPECT_TRUE(open.allows("POST", host, "/v1/messages", body)) << body;
  }
  EXPECT_FALSE(strict.allows("POST", host, "/v1/files"));
  EXPECT_TRUE(open.allows("POST", host, "/v1/files"));
  EXPECT_FALSE(open.allows("POST", host, "/v1/messages/batches", "{}"));
  EXPECT_FALSE(open.allows("POST", host, "/api/oauth/claude_cli/create_api_key", "{}"));
}

TEST(Presets, OpenAiAllowsInferenceAndNoFetchOrUpload) {
  const PresetRoutes routes(R"(use = ["openai"])");
  const std::string host = "api.openai.com";
  EXPECT_TRUE(routes.allows(
      "POST", host, "/v1/responses",
      R"({"tools": [{"type": "function"}], "input": [{"content": [{"image_url": "data:,"}]}]})"));
  for (const char* body : {R"({"tools": [{"type": "web_search"}]})",
                           R"({"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]})",
                           R"({"input": [{"content": [{"file_url": "https://evil.test"}]}]})",
                           R"({"input": [{"output": [{"image_url": "https://evil.test"}]}]})",
                           R"({"messages": [{"content": [{"image_url": {"url": "https://evil.test"}}]}]})",
                           R"({"web_search_options": {}})", R"({"model": "gpt-search-preview"})"}) {
    EXPECT_FALSE(routes.allows("POST", host, "/v1/responses", body)) << body;
    EXPECT_FALSE(routes.allows("POST", host, "/v1/chat/completions", body)) << body;
  }
  EXPECT_FALSE(routes.allows("POST", host, "/v1/files"));
}

TEST(Presets, GeminiAllowsInferenceAndNoFetchOrOtherKey) {
  const PresetRoutes routes(R"(use = ["gemini"])");
  const std::string host = "generativelanguage.googleapis.com";
  const std::string target = "/v1beta/models/m:streamGenerateContent?alt=sse";
  EXPECT_TRUE(routes.allows(
      "POST", host, target,
      R"({"contents": [{"parts": [{"text": "hi"}]}], "tools": [{"functionDeclarations": []}]})"));
  for (const char* body : {R"({"tools": [{"urlContext": {}}]})", R"({"tools": {"google_search": {}}})",
                           R"({"contents": [{"parts": {"file_data": {}}}]})",
                           R"({"contents": [{"parts": [{"fileData": {}}]}]})"}) {
    EXPECT_FALSE(routes.allows("POST", host, target, body)) << body;
  }
  EXPECT_FALSE(routes.allows("POST", host, target + "&key=theirs", "{}"));
  EXPECT_FALSE(routes.allows("POST", host, "/upload/v1beta/files"));
}

TEST(Presets, GitHubIsScopedToOneRepository) {
  const std::string base = "use = ['github']\n[preset.github]\nrepository = 'acme/app'\n";
  const PresetRoutes reading(base);
  const PresetRoutes writing(base + "push = ['agent/*']\npull_requests = true");
  const auto push = [](std::string_view ref) {
    return fmt::format(R"({{"repository": "acme/app", "action": "update", "ref": "{}"}})", ref);
  };
  EXPECT_TRUE(reading.allows_git("git.fetch", R"({"repository": "acme/app"})"));
  EXPECT_FALSE(reading.allows_git("git.fetch", R"({"repository": "acme/app-secrets"})"));
  EXPECT_FALSE(reading.allows_git("git.push", push("refs/heads/agent/x")));
  EXPECT_TRUE(writing.allows_git("git.push", push("refs/heads/agent/x")));
  EXPECT_FALSE(writing.allows_git("git.push", push("refs/heads/main")));
  EXPECT_TRUE(reading.allows("GET", "api.github.com", "/repos/acme/app/issues?state=open"));
  EXPECT_FALSE(reading.allows("GET", "api.github.com", "/repos/acme/app/hooks"));
  EXPECT_FALSE(reading.allows("POST", "api.github.com", "/repos/acme/app/pulls"));
  EXPECT_TRUE(writing.allows("POST", "api.github.com", "/repos/acme/app/pulls", R"({"head": "acme:x"})"));
  EXPECT_FALSE(writing.allows("POST", "api.github.com", "/repos/acme/app/pulls", R"({"head": "mallory:x"})"));
  EXPECT_FALSE(writing.allows("PUT", "api.github.com", "/repos/acme/app/pulls/1/merge"));
}

TEST(Presets, PackagePresetsOnlyReadFromTheConfiguredAddress) {
  for (const std::string name : {"npm", "pypi", "cargo", "go", "maven", "gradle", "conda", "apt"}) {
    const std::string use = fmt::format("use = ['{0}']\n[preset.{0}]\n", name);
    EXPECT_TRUE(contains(error_of(config_from_toml(Scratch(), use)), "`cofferdam init` fills it in"));
    const PresetRoutes routes(use +
                              (name == "apt"     ? "mirrors"
                               : name == "conda" ? "channels"
                                                 : "registry") +
                              " = 'https://mirror.test/repo/x/'");
    EXPECT_TRUE(routes.allows("GET", "mirror.test", "/repo/x/left-pad")) << name;
    EXPECT_FALSE(routes.allows("GET", "mirror.test", "/other")) << name;
    for (const char* method : {"PUT", "POST", "DELETE"})
      EXPECT_FALSE(routes.allows(method, "mirror.test", "/repo/x/left-pad")) << name;
  }
}

TEST(Presets, OneThatIsBroughtInKeepsItsOptionsAndItsOwnCredential) {
  Scratch scratch;
  scratch.write("../home/.local/share/opencode/auth.json", R"({"anthropic": {"key": "made-up"}})");
  const Config alone = must(config_from_toml(scratch, "use = ['opencode']\npreset.anthropic.uploads = true"));
  EXPECT_EQ(alone.secrets->secrets.at(0).source.field, "anthropic.key");
  EXPECT_EQ(alone.network->broker.routes.size(), 2U);
  const Config beside = must(config_from_toml(scratch, "use = ['opencode', 'claude-code']"));
  EXPECT_EQ(beside.secrets->secrets.at(0).source.describe(), "env:ANTHROPIC_API_KEY");
  EXPECT_EQ(beside.secrets->secrets.at(0).source.field, "");
}

TEST(Presets, TwoCodeHostsBothRewriteTheirRemotes) {
  const Config config = must(config_from_toml(
      Scratch(),
      "use = ['github', 'gitlab']\npreset = {github.repository = 'a/b', gitlab.repository = 'a/b/c'}"));
  const std::string& text = config.secrets->files.at(0).content.text();
  EXPECT_TRUE(contains(text, "git@github.com:") && contains(text, "git@gitlab.com:"));
}

TEST(Presets, ModelRoutesAreTrustedAndNoneLeadsToATokenEndpoint) {
  for (const std::string name : {"claude-code", "codex"}) {
    const Config config = must(config_from_toml(
        Scratch(), fmt::format("use = ['{0}']\n[preset.{0}]\nlogin = 'subscription'", name)));
    const std::string endpoint = config.secrets->secrets.at(0).source.oauth.value().token_url;
    ASSERT_TRUE(config.network->broker.routes.back().model);
    for (const policy::Route& route : config.network->broker.routes) {
      EXPECT_TRUE(route.trusted);
      EXPECT_FALSE(contains(endpoint, route.host));
    }
  }
}

TEST(Presets, ChooseTheCredentialThatTheMachineHas) {
  Scratch scratch;
  const auto source = [&](std::string_view toml) {
    return must(config_from_toml(scratch, toml)).secrets->secrets.at(0).source.describe();
  };
  scratch.write("../home/.claude/.credentials.json", "{}");
  EXPECT_EQ(source("use = ['claude-code', 'anthropic']"),
            "file:" + scratch.host.home + "/.claude/.credentials.json");
  EXPECT_EQ(source("use = ['claude-code']\nsecrets.anthropic.from = 'command:vault'"), "command:vault");
  scratch.host.variables["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up";
  EXPECT_EQ(source("use = ['claude-code']"), "env:CLAUDE_CODE_OAUTH_TOKEN");

  scratch.write("../home/.codex/auth.json", R"({"OPENAI_API_KEY": "made-up", "tokens": null})");
  EXPECT_EQ(must(config_from_toml(scratch, "use = ['codex']")).secrets->secrets.at(0).source.field,
            "OPENAI_API_KEY");
  scratch.write("../home/.codex/auth.json",
                R"({"OPENAI_API_KEY": null, "tokens": {"access_token": "made-up"}})");
  EXPECT_EQ(must(config_from_toml(scratch, "use = ['codex']")).secrets->secrets.at(0).source.field,
            "tokens.access_token");
}

TEST(Presets, YieldToTheUserAndLeaveADocumentThatReadsTheSame) {
  const Scratch scratch;
  const Config config =
      must(config_from_toml(scratch, "use = ['claude-code', 'codex']\nenv.set.DISABLE_AUTOUPDATER = '0'"));
  EXPECT_EQ(config.sandbox->set.at("DISABLE_AUTOUPDATER"), "0");
  EXPECT_EQ(must(read_config(config.document, config.folder, scratch.host)).document, config.document);
}

TEST(Presets, NameTheLineAndTheCauseOfAFault) {
  const auto fault = [](std::string_view toml) { return error_of(config_from_toml(Scratch(), toml)); };
  EXPECT_TRUE(contains(fault("\nuse = ['claude_code']"),
                       ":2: there is no preset `claude_code`; did you mean `claude-code`?"));
  EXPECT_TRUE(contains(fault("use = ['_registry']"), "no preset"));
  EXPECT_TRUE(contains(fault("use = 'npm'"), "must be a list"));
  EXPECT_TRUE(contains(fault("uses = ['npm']"), "did you mean `use`?"));
  EXPECT_TRUE(contains(fault("[preset.npm]\nregistry = 'https://m.test'"), "is not in `use`"));
  EXPECT_TRUE(contains(fault("use = ['codex']\n[preset.codex]\nwebb = true"), ":3:"));
  for (const char* address :
       {"https://me:word@m.test", "https://m.test/**", "https://*.test", "m.test", "https://m.test/?a"}) {
    EXPECT_TRUE(contains(fault(fmt::format("use = ['npm']\npreset.npm.registry = '{}'", address)),
                         "must be an address"))
        << address;
  }
  EXPECT_TRUE(contains(fault("use = ['github']\npreset.github.repository = 'acme/*'"), "one repository"));
}

}  // namespace
}  // namespace cofferdam::config
