#include "launch/node_agent.h"
#include "launch/routes.h"
#include "launch/supervisor.h"

namespace instep::launch {
namespace {

class OwnChildren final : public Ranks {
 public:
  OwnChildren(os::EventLoop& loop, const Plan& plan, Supervisor& supervisor)
      : agent_(loop, plan.orders, plan.environment,
               [&supervisor](const Event& event) { supervisor.observe(event); }) {}

  void start() override { agent_.start(); }
  void obey(const Order& order) override { agent_.obey(order); }
  void hold_output(bool held) override { agent_.hold_output(held); }
  bool has_finished() override { return abandoned_ || agent_.has_finished(); }
  void abandon() override { abandoned_ = true; }
  std::optional<int> srun_status() const override { return std::nullopt; }

 private:
  NodeAgent agent_;
  bool abandoned_ = false;
};

}  // namespace

int run_in_place(const Request& request, const Plan& plan) {
  os::EventLoop loop;
  Supervisor supervisor(loop, request, plan);
  OwnChildren ranks(loop, plan, supervisor);
  return supervisor.run(ranks);
}

}  // namespace instep::launch
