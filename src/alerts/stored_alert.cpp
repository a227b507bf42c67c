#include "alerts/stored_alert.hpp"

#include "base/json/record.hpp"

namespace cofferdam::alerts {
namespace {

constexpr int queue_format_version = 1;

/// It names the contact, but no address or key.
void declare_progress(Delivery& delivery, Shape& shape) {
  shape.field("contact", delivery.contact.name);
  shape.field("channel", delivery.contact.medium);
  shape.field("attempts", delivery.attempts);
  shape.defaulted("delivered", delivery.delivered);
  shape.field("error", delivery.error);
  shape.sparse("after", delivery.contact.after);
  shape.sparse("standing_by", delivery.standing_by);
}

struct ShownDelivery : Delivery {
  void fields(Shape& shape) { declare_progress(*this, shape); }
};

struct StoredDelivery : Delivery {
  void fields(Shape& shape) {
    declare_progress(*this, shape);
    shape.field("url", contact.url);
    shape.field("routing_key", contact.routing_key);
    shape.field("command", contact.command);
    shape.field("ca_pem", contact.ca_pem);
    shape.field("connect_to", contact.connect_to);
  }
};

template <class Row>
void declare_alert(Alert& alert, Shape& shape) {
  // These two follow from the rest, so what is read of them is dropped.
  bool test = alert.is_test();
  bool delivered = alert.is_delivered();
  std::vector<Row> rows(alert.deliveries.size());
  for (std::size_t index = 0; index < rows.size(); ++index)
    static_cast<Delivery&>(rows[index]) = alert.deliveries[index];
  shape.field("id", alert.id);
  shape.field("time", alert.time);
  shape.field("run", alert.run);
  shape.field("cause", alert.cause);
  shape.field("test", test);
  shape.field("summary", alert.summary);
  shape.field("details", alert.details);
  shape.field("delivered", delivered);
  shape.field("deliveries", rows);
  shape.defaulted("acknowledged", alert.acknowledged);
  shape.field("acknowledged_by", alert.acknowledged_by);
  shape.sparse("acknowledged_account", alert.acknowledged_account);
  alert.deliveries.assign(rows.begin(), rows.end());
}

struct ShownAlert {
  Alert alert;

  void fields(Shape& shape) { declare_alert<ShownDelivery>(alert, shape); }
};

struct QueueFormat {
  std::int64_t version = queue_format_version;

  void fields(Shape& shape) { shape.field("version", version); }
};

struct StoredAlert {
  Alert alert;
  QueueFormat format;

  void fields(Shape& shape) {
    declare_alert<StoredDelivery>(alert, shape);
    format.fields(shape);
  }
};

}  // namespace

Json Alert::to_json() const {
  return encode(ShownAlert{*this});
}

std::string write_stored_alert(const Alert& alert) {
  return encode(StoredAlert{alert}).pretty() + "\n";
}

Result<Alert> read_stored_alert(std::string_view text) {
  const Json json = TRY(parse_json(text));
  const auto format = decode<QueueFormat>(json, {.ignore_unknown = true});
  if (format && format->version > queue_format_version)
    return bad_input("a newer Cofferdam wrote this alert (format {}); upgrade to read it", format->version);
  Result<StoredAlert> stored = decode<StoredAlert>(json);
  if (!stored) return bad_input("this is not an alert ({}); move it away", stored.error().message);
  return std::move(stored->alert);
}

}  // namespace cofferdam::alerts
