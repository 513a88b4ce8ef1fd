import threading

from torch_repro.runner.scheduler import Scheduler, Task
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.progress import Messages


def test_a_timed_task_has_the_machine_to_itself():
    running, beside, both_started = set(), {}, threading.Barrier(2, timeout=60)

    def task(name, alone=False, then=()):
        def work():
            running.add(name)
            if not alone:
                both_started.wait()
            beside[name] = running - {name}
            running.remove(name)

        return Task(None, work, lambda future: future.result() or then, alone)

    second = task("second turn", alone=True)
    scheduler = Scheduler(2, Cancellation(), Messages())
    scheduler.add([task("a", then=[task("first turn", alone=True, then=[second])]), task("b")])
    scheduler.add([task("also timed", alone=True)])
    scheduler.run()
    assert list(beside)[-2:] == ["first turn", "second turn"]
    assert not beside["first turn"] | beside["second turn"] | beside["also timed"]
