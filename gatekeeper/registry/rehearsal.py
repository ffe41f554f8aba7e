"""What the registry would hold after some registrations, for planning the next without writing any."""

from collections.abc import Mapping

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Position, RefusalError
from gatekeeper.registry.entries import ContractHistory, contract_subject
from gatekeeper.registry.planning import Registration, Submission, plan_registration, plan_retirement, subjects_to_read
from gatekeeper.registry.schemas import Subject, as_registered


class Rehearsal:
    def __init__(self) -> None:
        self.histories: dict[str, ContractHistory] = {}
        """By contract id."""
        self.subjects: dict[str, Subject] = {}
        """By name."""
        self._last_id = 0

    @property
    def owners(self) -> dict[str, str]:
        return {topic: name for name, history in self.histories.items() for topic in history.live_topics}

    def register(self, submission: Submission, now_ms: int) -> Registration | RefusalError:
        """In a registry that holds nothing but what was rehearsed."""
        contract = submission.contract
        history = self.histories.get(contract.id) or ContractHistory(contract_subject(contract.id))
        subjects = {name: self.subjects.get(name, Subject()) for name in subjects_to_read(contract)}
        try:
            registration = plan_registration(submission, history, subjects, self.owners, now_ms)
        except RefusalError as refusal:
            return refusal
        self.record(registration, history, subjects)
        return registration

    def retire(self, contract: DataContract, now_ms: int) -> None:
        """By force, if its major is there."""
        if (history := self.histories.get(contract.id)) and contract.major in history.majors:
            self.record(plan_retirement(history, contract.major, now_ms, force=True, position=Position()), history, {})

    def record(self, registration: Registration, history: ContractHistory, subjects: Mapping[str, Subject]) -> None:
        """New schemas get ids that no registry gives."""
        ids = {}
        for plan in registration.subjects:
            added = [as_registered(*each) for each in plan.missing.items()]
            ids[plan.subject] = plan.schema_id
            if plan.schema:
                ids[plan.subject] = self._last_id = self._last_id - 1
                added += [] if plan.held_for else [as_registered(self._last_id, plan.schema)]
            if added:
                held = subjects[plan.subject.name]
                level = held.level if plan.subject.is_shared else plan.final_level
                self.subjects[plan.subject.name] = Subject((*held.schemas, *added), level)
        if entry := registration.entry:
            self.histories[entry.id] = history.followed_by(entry.with_ids(ids))
