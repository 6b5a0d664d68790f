#include "launch/pmi_relay.h"

#include "launch/pmi_channel.h"
#include "pmi/relay.h"

namespace instep::launch {
namespace {

// Slurm takes whatever one read gives it for one request, so only whole messages pass.
class PmiRelay final : public Wireup {
 public:
  PmiRelay(os::EventLoop& loop, WireupHost& host, os::Descriptor slurm, const RelayFacts& facts)
      : loop_(loop),
        host_(host),
        id_{0, facts.rank},
        size_(facts.layout.size()),
        relay_(host, facts.rank, facts.appnum, facts.universe_size, facts.layout) {
    os::set_nonblocking(slurm.get());
    slurm_ = PmiChannel::open(
        loop, std::move(slurm),
        {[this](std::string_view bytes) { from_slurm(bytes); },
         [this](const Error&) { report_unreadable_reply(); }, [this] { hang_up(); }});
  }

  void add_world(const World&, const std::vector<CpuSet>&) override {}

  Attachment attach(RankId) override {
    os::Link link = os::socket_to_child();
    rank_ = PmiChannel::open(
        loop_, std::move(link.ours),
        {[this](std::string_view bytes) { from_rank(bytes); },
         [this](const Error& error) { host_.misbehaved(id_, error.what(), error.advice()); }});
    return {{{"PMI_RANK", std::to_string(id_.rank)}, {"PMI_SIZE", std::to_string(size_)}},
            link.theirs.release()};
  }

  void detach(RankId) override { hang_up(); }

 private:
  // Real clients wait for each reply, or have one request out for each thread.
  static constexpr int most_unanswered = 256;

  void from_rank(std::string_view bytes) {
    const pmi::Relay::Verdict verdict = relay_.from_rank(pmi::decode(bytes));
    if (verdict.reply) rank_->send(pmi::encode(*verdict.reply));
    if (!verdict.forward) return;
    if (++unanswered_ > most_unanswered) throw Error("sends PMI requests without awaiting replies");
    slurm_->send(bytes);
  }

  void from_slurm(std::string_view bytes) {
    --unanswered_;
    if (!rank_) return;
    const auto mended = relay_.mend(bytes);
    rank_->send(mended ? *mended : bytes);
  }

  void report_unreadable_reply() {
    host_.misbehaved(id_, "got a malformed reply from Slurm's pmi2 plugin",
                     "use --route=native or --route=vendor");
  }

  void hang_up() {
    if (rank_) rank_->finish();
  }

  os::EventLoop& loop_;
  WireupHost& host_;
  RankId id_;
  int size_;
  pmi::Relay relay_;
  int unanswered_ = 0;
  std::shared_ptr<PmiChannel> slurm_;
  std::shared_ptr<PmiChannel> rank_;
};

}  // namespace

std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host,
                                  os::Descriptor slurms_pmi_fd, const RelayFacts& facts) {
  return std::make_unique<PmiRelay>(loop, host, std::move(slurms_pmi_fd), facts);
}

}  // namespace instep::launch
