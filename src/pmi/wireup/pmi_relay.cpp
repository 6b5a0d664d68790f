#include "pmi/wireup/pmi_relay.h"

#include "pmi/wireup/pmi_channel.h"

namespace instep::wireup {
namespace {

// Slurm takes whatever one read gives it for one request, so only whole messages pass.
class PmiRelay final : public Wireup {
 public:
  PmiRelay(os::EventLoop& loop, WireupHost& host, os::Descriptor server, pmi::Relay relay)
      : loop_(loop), host_(host), relay_(std::move(relay)) {
    os::set_nonblocking(server.get());
    server_ = PmiChannel::open(
        loop, std::move(server),
        {[this](std::string_view bytes) { from_server(bytes); },
         [this](const Error&) { report_unreadable_reply(); }, [this] { on_server_gone(); }});
  }

  void add_world(const World&, const std::vector<CpuSet>&) override {}

  Attachment attach(RankId rank) override {
    id_ = rank;
    os::Link link = os::socket_to_child();
    rank_ = PmiChannel::open(
        loop_, std::move(link.ours),
        {[this](std::string_view bytes) { from_rank(bytes); },
         [this](const Error& error) { host_.misbehaved(id_, error.what(), error.advice()); }});
    return {{}, link.theirs.release()};
  }

  void detach(RankId) override {
    if (rank_) rank_->finish();
    const std::string farewell = relay_.farewell();
    awaits_farewell_ = !farewell.empty() && !server_gone_;
    server_->send(farewell);
  }

  bool is_settled() const override { return !awaits_farewell_; }

 private:
  // Real clients wait for each reply, or have one request out for each thread.
  static constexpr int most_unanswered = 256;

  void from_rank(std::string_view bytes) {
    const pmi::Relay::Verdict verdict = relay_.from_rank(bytes);
    if (verdict.reply) rank_->send(pmi::encode(*verdict.reply));
    if (verdict.forward.empty()) return;
    // Only the last part of a spawn is answered.
    unanswered_ += bytes.starts_with("mcmd") ? 0 : 1;
    if (unanswered_ > most_unanswered) throw Error("sends PMI requests without awaiting replies");
    server_->send(verdict.forward);
  }

  void from_server(std::string_view bytes) {
    unanswered_ = std::max(unanswered_ - 1, 0);
    if (bytes.find("cmd=finalize") != std::string_view::npos) awaits_farewell_ = false;
    if (!rank_) return;
    const auto mended = relay_.mend(bytes);
    rank_->send(mended ? *mended : bytes);
  }

  void report_unreadable_reply() {
    host_.misbehaved(id_, "got a malformed reply from its PMI server",
                     "choose another route with --route");
  }

  void on_server_gone() {
    server_gone_ = true;
    awaits_farewell_ = false;
    if (rank_) rank_->finish();
  }

  os::EventLoop& loop_;
  WireupHost& host_;
  RankId id_;
  pmi::Relay relay_;
  int unanswered_ = 0;
  bool server_gone_ = false;
  bool awaits_farewell_ = false;
  std::shared_ptr<PmiChannel> server_;
  std::shared_ptr<PmiChannel> rank_;
};

}  // namespace

std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host, os::Descriptor server,
                                  pmi::Relay relay) {
  return std::make_unique<PmiRelay>(loop, host, std::move(server), std::move(relay));
}

}  // namespace instep::wireup
