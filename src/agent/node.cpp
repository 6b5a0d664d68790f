#include "agent/node.h"

#include "model/overloaded.h"
#include "mpi/wrappers.h"
#include "os/local_socket.h"

namespace instep::agent {

namespace order = channel::order;
namespace says = channel::from_helper;

Node::Node(os::EventLoop& loop, const Assignment& assignment, os::Descriptor listener, Send send)
    : context_{loop, assignment, std::move(send), [this] { return ranks_.running(); }},
      listener_(std::move(listener)),
      signals_(loop, os::signals_for_ranks(),
               [this](const os::Signal& signal) { on_signal(signal); }) {
  if (assignment.contact.start == AgentStart::as_task)
    parent_.emplace(loop, [this] { on_step_daemon_lost(); });
  loop.on_readable(listener_.get(), [this] { accept_helpers(); });
}

Node::~Node() {
  context_.loop.forget(listener_.get());
  if (agent_.running() > 0) {
    for (const int pid : processes()) kill(pid, SIGKILL);
  }
  if (agent_.has_unfinalized_ranks()) context_.leftovers.note_unfinalized_ranks();
}

void Node::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    agent_.failed(error);
  }
}

void Node::start_when_ready(const std::function<void()>& work) {
  if (builder_.library_settings().awaits_duplicates() || builder_.awaits_master_port()) {
    held_.emplace_back([this, work] { start_when_ready(work); });
  } else if (!agent_.is_ending()) {
    attempt(work);
  }
}

void Node::start() {
  const LaunchSpec& spec = context_.spec;
  if (builder_.awaits_master_port() && spec.layout.node_of(0) == context_.node.index)
    attempt([&] { context_.send(order::MasterPort{os::reserve_port(port_reservation_)}); });
  if (ranks_are_tasks(spec.agent_start)) return;
  start_when_ready([&] {
    worlds_.prepare({0, spec.programs, spec.layout, spec.oversubscribed});
    worlds_.start(0);
  });
}

void Node::hear(const wireup::Message& message) {
  std::visit(Overloaded{
                 [this](const wireup::Reply& reply) { client_.hear(reply); },
                 [this](const wireup::Fetch& fetch) {
                   worlds_.serve(fetch.rank, [this, ticket = fetch.ticket](wireup::Reply reply) {
                     reply.ticket = ticket;
                     context_.send(wireup::Message(std::move(reply)));
                   });
                 },
                 [this](const wireup::Prepare& order) {
                   wireup::Reply reply{order.ticket};
                   try {
                     worlds_.prepare(order.world);
                   } catch (const Error& error) {
                     reply = {.ticket = order.ticket, .ok = false, .data = error.what()};
                   }
                   context_.send(wireup::Message(reply));
                 },
                 [this](const wireup::Commit& order) {
                   order.starts ? start_when_ready([this, order] { worlds_.start(order.world); })
                                : worlds_.drop(order.world);
                 },
                 [this](const wireup::Close&) { agent_.close(); },
                 [](const auto& /*a request*/) { throw channel::Malformed(); },
             },
             message);
}

void Node::handle(const channel::Order& order) {
  channel::trace_message("gets", order, "from mpirun");
  std::visit(
      Overloaded{
          [this](const order::Input& input) { ranks_.feed_input(input.bytes); },
          [this](const order::Credit& credit) { ranks_.add_credit(credit.is_err, credit.bytes); },
          [this](const order::Signal& signal) { handle_signal(signal); },
          [this](const order::Terminate& terminate) {
            context_.leftovers.note_segments_being_set_up(processes());
            pass_on(terminate.is_from_outside ? terminate.signal : 0,
                    [this, terminate] { agent_.terminate(terminate); });
          },
          [this](const order::Kill&) { agent_.kill(); },
          [this](const order::Duplicates& duplicates) {
            builder_.library_settings().hear_duplicates(duplicates.addresses);
            for (const auto& work : std::exchange(held_, {})) work();
          },
          [this](const order::MasterPort& master) {
            builder_.set_master_port(master.port);
            for (const auto& work : std::exchange(held_, {})) work();
          },
          [this](const order::Silence& silence) { last_look_.hear(silence); },
          [this](const wireup::Message& message) { hear(message); },
          [this](const order::QueryStacks& asked) {
            inspector_.ask(asked.query, [this, ticket = asked.ticket](const StackReport& ranks) {
              context_.send(channel::report::Answer{ticket, ranks});
            });
          },
          [this](const order::Gather&) { evidence_.on_request(); },
          [this](const order::Poll&) {
            context_.send(channel::report::Progress{evidence_.written_bytes()});
          },
          [](const order::Setup&) {},
          [](const order::Begin&) {},
      },
      order);
}

void Node::handle_signal(const order::Signal& order) {
  if (order.may_have_twin) agent_.expect_twin(order.number);
  if (!order.is_for_debuggers) return signal_ranks(order.number);
  const std::vector<Program>& programs = context_.spec.programs;
  for (const RunningRank& rank : ranks_.running()) {
    if (rank.id.world == 0 &&
        mpi::is_interactive_debugger(programs[program_of(programs, rank.id.rank)].argv))
      kill(rank.pid, order.number);
  }
}

void Node::report(const channel::Report& report) {
  context_.send(report);
  if (const auto* ended = std::get_if<channel::report::Ended>(&report)) evidence_.on_ended(*ended);
  if (std::holds_alternative<channel::report::Initialized>(report)) transport_.start();
}

void Node::launcher_lost() {
  ranks_.launcher_lost();
  last_look_.launcher_lost();
  agent_.launcher_lost();
}

std::vector<int> Node::processes() {
  std::set<int> spared = inspector_.processes();
  for (const HelperLink& helper : helpers_) {
    if (helper.connection->is_open()) spared.insert(helper.pid);
  }
  return ranks_.processes(spared);
}

void Node::signal_ranks(int number) {
  for (const int pid : processes()) kill(pid, number);
}

void Node::accept_helpers() {
  while (os::Descriptor socket = os::accept_locally(listener_.get())) {
    HelperLink& helper = helpers_.emplace_back();
    helper.pid = os::peer_process(socket.get());
    const auto heard = [this, &helper](std::string_view bytes) {
      hear(helper, channel::decode<channel::FromHelper>(bytes));
    };
    const auto gone = [this, &helper](int /*code*/) {
      if (helper.rank) ranks_.helper_lost(*helper.rank);
    };
    helper.connection.emplace(context_.loop, std::move(socket), channel::longest_report,
                              channel::Connection::Handlers{heard, gone});
  }
}

void Node::hear(HelperLink& helper, channel::FromHelper&& message) {
  channel::trace_message("gets", message, "from a helper");
  if (auto* arrival = std::get_if<says::Arrival>(&message)) {
    if (!ranks_are_tasks(context_.spec.agent_start)) throw channel::Malformed();
    return start_when_ready(
        [this, &helper, task = std::move(arrival->environment)] { tasks_.start(helper, task); });
  }
  if (const auto* query = std::get_if<StackQuery>(&message)) {
    return inspector_.ask(*query, [this, &helper](const StackReport& ranks) {
      const LaunchSpec& spec = context_.spec;
      helper.connection->send(
          NodeAnswer{context_.node.name,
                     {context_.assignment.contact.launch, quote(spec.programs.front().argv),
                      spec.layout.size(), ranks}});
    });
  }
  if (!helper.rank) return;
  const RankId rank = *helper.rank;
  std::visit(Overloaded{
                 [&](const says::Started& started) { ranks_.started(rank, started.pid); },
                 [&](const says::NotStarted& why) {
                   ranks_.not_started(rank, Error(why.message, why.advice, why.status));
                 },
                 [&](const says::Ended& ended) { ranks_.ended(rank, ended.ending, ended.use); },
                 [&](const says::Signalled& signal) {
                   if (agent_.signalled(signal.number, signal.by_parent, rank))
                     pass_on(signal.number, [=, this] { ranks_.signal_rank(rank, signal.number); });
                 },
                 [&](const says::Orphaned&) { on_step_daemon_lost(); },
                 [&](const ProcessSnapshot& snapshot) { inspector_.hear(rank, snapshot); },
                 [&](const TracedCrash& crash) { evidence_.on_crash(rank, crash); },
                 [](const StackQuery&) {},
                 [](const says::Arrival&) {},
             },
             message);
}

void Node::pass_on(int number, const std::function<void()>& signal) {
  number == SIGTERM || number == SIGINT ? last_look_.before(signal) : signal();
}

void Node::on_step_daemon_lost() {
  agent_.lost("lost " + context_.node.name + ": its slurmstepd has died",
              "the log of its slurmd may say why");
}

// Only a task's signals are meant for the ranks. Whoever reaches any other agent reaches the
// helpers or the launcher too.
void Node::on_signal(const os::Signal& signal) {
  const AgentStart start = context_.assignment.contact.start;
  if (start != AgentStart::as_task) {
    // In place, the ranks have whatever signal of Slurm's we get.
    const bool is_in_place = context_.spec.in_job && start == AgentStart::as_child;
    agent_.signalled(signal.number, is_in_place && os::process_is_slurms(signal.sender));
  } else if (!os::is_from_own_group(signal) &&
             agent_.signalled(signal.number, signal.sender == getppid())) {
    pass_on(signal.number, [=, this] { signal_ranks(signal.number); });
  }
}

bool Node::has_finished() {
  ranks_.settle();
  return !evidence_.is_busy() && !last_look_.is_busy() && agent_.has_finished();
}

Ending Node::leave() {
  for (HelperLink& helper : helpers_) {
    helper.connection->send(channel::ToHelper(channel::Release{agent_.ending_of(helper.rank)}));
    helper.connection->close();
  }
  return agent_.ending_of(std::nullopt);
}

}  // namespace instep::agent
