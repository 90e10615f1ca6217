"""A thousand damaged or cut-off objects, pushed at a running node."""

from collections import defaultdict
from random import Random

from sequela.engine.phantoms import BlockChest, Patient
from sequela.scp.stand_in import LOOPBACK
from sequela.store.tables import InstanceRow, PatientRow
from tests.end_to_end.services import eventually
from tests.end_to_end.serving import numbered_plan, serving, write_settings
from tests.scp.callers import BareCaller
from tests.scp.damage import as_sent, in_every_syntax
from tests.scp.test_fuzz import OBJECTS

PATIENT = Patient("MRN-424242", "Quixotte^Zebedee")


def damaged(content, random):
    """Cut off, or with a stretch lost, or with noise over its first elements."""
    at, length = random.randrange(len(content) - 2), random.randint(1, 300)
    early = at % 600
    return random.choice(
        (
            content[:at],
            content[:at] + content[at + length :],
            content[:early] + random.randbytes(100) + content[early + 100 :],
        )
    )


def test_each_is_refused_or_held_and_the_log_names_nobody(tmp_path):
    samples = [
        as_sent(content)
        for pick in OBJECTS.values()
        for content in in_every_syntax(lambda pick=pick: pick(BlockChest(patient=PATIENT)))
    ]
    config = write_settings(tmp_path, **{"grouping.settle_s": 0, "grouping.link_wait_s": 0})
    with serving(config, "receiver", "worker") as node:
        before, answers = node.children(), defaultdict(list)
        address = LOOPBACK, node.settings.dicom.port
        for index, (sop_class, syntax, content) in enumerate(samples):
            with BareCaller(address, sop_class, syntax) as caller:
                for seed in range(index, 1000, len(samples)):
                    answer = caller.store(damaged(content, Random(seed)))
                    answers[answer.Status].append(answer.get("ErrorComment", ""))
        assert sum(map(len, answers.values())) == 1000
        assert set(answers) <= {0, 0xA900, 0xC000}
        assert all(answers[0xC000] + answers[0xA900])
        assert node.log.count("Refused an object") == 1000 - len(answers[0])

        # What is still well formed is kept, and shows as a plan that cannot go on, or as objects with no plan.
        eventually(lambda: all(row.group_at is None for row in node.rows(PatientRow)))
        eventually(lambda: all(plan.state != "assessing" for plan in node.plans()))
        assert all(plan.state in ("held", "waiting", "ignored") and plan.reasons for plan in node.plans())
        shown = {plan.patient_id for plan in node.plans()} | {row.id for row in node.rows(PatientRow) if row.unplaced}
        assert {row.patient_id for row in node.rows(InstanceRow)} <= shown

        node.push(numbered_plan(1).datasets)
        eventually(lambda: any(plan.state in ("complete", "cautions") for plan in node.plans()))
        assert node.children() == before
        assert list((node.settings.data_dir / "incoming").iterdir()) == []
        assert [word for word in ("424242", "Quixotte", "Zebedee", "Unexpected fault") if word in node.log] == []
