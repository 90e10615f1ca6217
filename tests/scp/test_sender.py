import socket
import threading

import pytest

from sequela.config import Destination
from sequela.engine.phantoms import BlockChest
from sequela.scp.sender import PassingFailure, PermanentFailure, send
from sequela.scp.stand_in import LOOPBACK, free_port, stand_in_pacs
from sequela.scp.transport import Entity
from tests.workflow.bench import Pacs


def at(port, **options):
    return Destination(name="pacs", ae_title="PACS", host=LOOPBACK, port=port, **options)


@pytest.mark.parametrize(
    ("status", "failure"), [(0xB000, None), (0x0111, None), (0xA700, PassingFailure), (0xA900, PermanentFailure)]
)
def test_every_status_is_checked(status, failure):
    with stand_in_pacs(pacs := Pacs()) as destination:
        pacs.statuses = [status]
        if failure:
            with pytest.raises(failure, match=f"0x{status:04X}"):
                send([BlockChest().plan], destination, "SEQUELA")
        else:
            send([BlockChest().plan], destination, "SEQUELA")
    assert len(pacs.offered) == 1


def test_a_closed_port_and_a_silent_peer_are_passing_failures():
    with pytest.raises(PassingFailure, match="cannot be reached: Connection refused"):
        send([BlockChest().plan], at(free_port()), "SEQUELA")
    with socket.create_server((LOOPBACK, 0)) as silent, pytest.raises(PassingFailure, match="does not answer"):
        send([BlockChest().plan], at(silent.getsockname()[1], timeout_s=0.5), "SEQUELA")


def test_an_object_with_no_answer_is_not_taken_as_stored():
    given_up = threading.Event()
    with stand_in_pacs(lambda _: given_up.wait() and 0) as destination:
        with pytest.raises(PassingFailure, match=r"gave no answer|does not answer"):
            send([BlockChest().plan], at(destination.port, timeout_s=1), "SEQUELA")
        given_up.set()


def test_pynetdicoms_polling_thread_cannot_take_an_answer(monkeypatch):
    plan, entity = BlockChest().plan, Entity("SEQUELA", timeout_s=20)
    entity.add_requested_context(plan.SOPClassUID)
    with stand_in_pacs(Pacs()) as destination:
        association = entity.associate(destination.host, destination.port)
        take = association.dimse.get_msg

        def after_a_poll(block=False):
            while block and association.dimse.msg_queue.empty():
                threading.Event().wait(0.01)
            take(block=False)
            return take(block)

        monkeypatch.setattr(association.dimse, "get_msg", after_a_poll)
        assert association.send_c_store(plan).get("Status") == 0
        association.release()
