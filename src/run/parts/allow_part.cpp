// A yes in the moment: `cofferdam allow`, and the requests that `[network] ask` holds.
#include <algorithm>
#include <atomic>
#include <future>
#include <list>
#include <mutex>
#include <set>
#include "authority/authority.hpp"
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "run/control/questions.hpp"
#include "run/parts/desktop_question.hpp"
#include "run/parts/grants.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/refusals_part.hpp"
#include "run/parts/route_update.hpp"

namespace cofferdam::run {
namespace {

using authority::Question;
using authority::Scope;

constexpr std::size_t most_refusals_offered = 50;
constexpr std::size_t most_noes_remembered = 1000;

verbs::Refused as_offer(const config::Refusal& refusal) {
  if (refusal.route.is_null())
    return {.what = refusal.what, .count = refusal.count, .why_not = refusal.why_not};
  return {refusal.what, refusal.count, refusal.route, describe_grant(Json::array({refusal.route}))};
}

bool is_same_request(const Question& one, const Question& other) {
  return one.method == other.method && one.url == other.url && one.change.added == other.change.added;
}

class AllowPart final : public Part {
 public:
  AllowPart(Context& context, NetworkPart& network, AuthorityPart& authority, RefusalsPart& refusals)
      : context_(context), network_(network), authority_(authority), refusals_(refusals) {}

  Status attach() override {
    if (!context_.config().network->broker.asks) return {};
    network_.on_question(
        [this](std::uint64_t number, events::Request request) { hold(number, std::move(request)); });
    const std::optional<std::string> notifier = find_notifier(context_.host(), context_.spec());
    if (!notifier) return {};
    approvals().on_waiting([this, notifier](const Question& question) -> std::shared_ptr<void> {
      if (question.type != authority::Topic::request) return nullptr;
      return DesktopQuestion::show(
          *notifier, question, context_.host(), [this, id = question.id](std::optional<Scope> yes) {
            const Status taken = answer({{id, yes.has_value()}, user_name(), yes.value_or(Scope::once)});
            if (!taken) context_.tell(taken.error().message);
          });
    });
    return {};
  }

  Status begin() override {
    grants_.emplace(context_, network_, authority_);
    is_live_ = true;
    return {};
  }

  void control(ControlRequest& request) override {
    request.on<verbs::ListRefusals>([this](const auto&) { return list_refusals(); });
    request.on<verbs::DraftRoute>([this](const verbs::DraftRoute& order) -> Result<verbs::Refused> {
      return as_offer({.what = printable(order.request),
                       .route = TRY(config::route_for_words(order.request, context_.config()))});
    });
    request.on<verbs::Allow>([this](const verbs::Allow& order) { return allow(order); });
    // The authority's part takes this too. Here the one who answers learns if the yes cannot take effect.
    request.on<verbs::Approve>([this](const verbs::Approve& given) -> Result<verbs::Answered> {
      TRY(answer(given));
      return verbs::Answered{given.id, given.approved};
    });
  }

  /// The broker has ended and the approvals are closed by now, so nothing waits any longer.
  Status finish(Ending& /*ending*/) override {
    is_live_ = false;
    consultations_.clear();
    return {};
  }

 private:
  struct Held {
    Question question;
    config::Refusal refusal;
  };

  authority::Approvals& approvals() { return authority_.authority().approvals(); }

  [[nodiscard]] Status require_live() const {
    if (is_live_ && !wait_readable(context_.sandbox().pidfd(), Millis(0))) return {};
    return refuse("run {} is starting or has ended, so nothing was allowed", context_.id());
  }

  Result<std::vector<verbs::Refused>> list_refusals() {
    TRY(require_live());
    TRY(network_.settle());
    std::vector<config::Refusal> refusals;
    {
      const std::lock_guard lock(mutex_);
      for (const Held& held : held_) refusals.insert(refusals.begin(), held.refusal);
    }
    for (config::Refusal& refusal : refusals_.outstanding()) {
      if (std::ranges::count(refusals, refusal.what, &config::Refusal::what) == 0)
        refusals.push_back(std::move(refusal));
      if (refusals.size() >= most_refusals_offered) break;
    }
    std::vector<verbs::Refused> offers;
    std::ranges::transform(refusals, std::back_inserter(offers), as_offer);
    return offers;
  }

  Result<verbs::Allowed> allow(const verbs::Allow& order) {
    TRY(require_live());
    TRY(grants_->check(order));
    Question question{.type = authority::Topic::routes,
                      .change = {authority::Verdict::expansion, describe_grant(order.routes)},
                      .proposed_by = order.by};
    for (const std::uint16_t port : order.ports)
      question.change.added.push_back(fmt::format("offer its port {} on your machine", port));
    const auto given = takes_users_word(context_.request()) ? std::optional(authority::Answer{true, order.by})
                                                            : std::nullopt;
    if (const authority::Answer answered = approvals().ask(question, given); !answered.approved)
      return refuse("it would widen the routes, and {}", answered.describe());
    Result<verbs::Allowed> allowed = grants_->give(order);
    release_covered(order.by);
    return allowed;
  }

  Status answer(const verbs::Approve& given) {
    const authority::Answer answered{given.approved, given.by, given.scope};
    const std::optional<Held> held = find_held(given.id);
    if (!held || !given.approved || given.scope == Scope::once ||
        std::ranges::count(held->question.scopes, given.scope) == 0)
      return approvals().answer(given.id, answered);
    const verbs::Allow order{
        .routes = Json::array({held->refusal.route}), .save = given.scope == Scope::always, .by = given.by};
    TRY(require_live());
    TRY(grants_->check(order));
    TRY(grants_->give(order));
    (void)approvals().answer(given.id, answered);  // If its time has just run out, the grant stands.
    release_covered(given.by);
    return {};
  }

  std::optional<Held> find_held(const std::string& id) {
    const std::vector<Question> waiting = approvals().waiting();
    const auto question = std::ranges::find(waiting, id, &Question::id);
    const std::lock_guard lock(mutex_);
    for (const Held& held : held_) {
      if (question != waiting.end() && is_same_request(held.question, *question)) return held;
    }
    return std::nullopt;
  }

  /// Says yes to the waiting requests that the routes allow by now.
  void release_covered(const std::string& by) {
    const std::vector<Question> waiting = approvals().waiting();
    if (waiting.empty()) return;
    const auto routes = policy::RouteTable::make(network_.routes());
    for (const Question& question : waiting) {
      const std::optional<Held> held = find_held(question.id);
      if (routes && held && held->refusal.is_allowed_by(*routes))
        (void)approvals().answer(question.id, {true, by, Scope::run});
    }
  }

  /// On the thread that reads the broker's reports, which alone uses `consultations_` until the end.
  void hold(std::uint64_t number, events::Request request) {
    std::erase_if(consultations_, [](const std::future<void>& one) {
      return one.wait_for(Millis(0)) == std::future_status::ready;
    });
    consultations_.push_back(std::async(std::launch::async, [this, number, request = std::move(request)] {
      const auto once = consult(request);
      // A broker that has gone stops the run by itself.
      (void)network_.broker().answer(number, once.value_or(std::nullopt), once ? "" : once.error().message);
    }));
  }

  /// The route for that request alone; or nothing, if those in force allow it now; or why it is refused.
  Result<std::optional<policy::Route>> consult(const events::Request& request) {
    const config::Refusal refusal =
        config::refusal_of(request, context_.config(), [this] { return branch_inside(context_); });
    if (refusal.route.is_null()) return refuse("nobody is asked, since {}", refusal.why_not);
    policy::Route route = TRY(policy::parse_route(refusal.route));
    Question question{
        .type = authority::Topic::request,
        .change = {.added = as_offer(refusal).grant},
        .method = request.method,
        .url = route.origin() + request.path + (request.query.empty() ? "" : "?" + request.query),
        .scopes = {Scope::once, Scope::run}};
    if (grants_->can_save()) question.scopes.push_back(Scope::always);

    std::unique_lock lock(mutex_);
    if (noes_.contains(refusal.what)) return refuse("the approver said no");
    const auto held = held_.insert(held_.end(), {question, refusal});
    lock.unlock();
    const authority::Answer answered = approvals().ask(question);
    lock.lock();
    held_.erase(held);
    // An agent that tries again must not wear the person down.
    const bool is_persons_no = !answered.approved && answered.is_deliberate() &&
                               approvals().approver() == authority::Approver::person;
    if (is_persons_no && noes_.size() < most_noes_remembered) noes_.insert(refusal.what);
    lock.unlock();

    if (!answered.approved) return refuse("{}", answered.describe());
    if (answered.scope != Scope::once) return std::nullopt;
    TRY(authority_.routes().try_beside(route));
    return route;
  }

  Context& context_;
  NetworkPart& network_;
  AuthorityPart& authority_;
  RefusalsPart& refusals_;
  std::optional<Grants> grants_;
  std::atomic<bool> is_live_ = false;
  std::mutex mutex_;
  std::list<Held> held_;
  std::set<std::string> noes_;
  std::list<std::future<void>> consultations_;
};

}  // namespace

std::unique_ptr<Part> make_allow_part(Context& context, NetworkPart& network, AuthorityPart& authority,
                                      RefusalsPart& refusals) {
  return std::make_unique<AllowPart>(context, network, authority, refusals);
}

}  // namespace cofferdam::run
