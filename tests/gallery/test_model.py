"""A stateful model test: two processes use one gallery with casework, and agree with a model after every step."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import traceback
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import ridgeflow as rf
from ridgeflow.casework import Casework, Desk, marks, tokens
from ridgeflow.gallery import corrections, restore_gallery
from ridgeflow.gallery.storage.store import Store

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork"),
]

EXAMPLE_COUNT = int(os.environ.get("RIDGEFLOW_MODEL_EXAMPLES", 4))
CALL_TIMEOUT_SECONDS = 90
PROCESSES = st.integers(0, 1)
SUBJECTS = st.sampled_from(["007", "7", "Jos\u00e9'; --", "Jose\u0301'; --", "[b]\n"])
TEMPLATE_INDICES = st.integers(0, 4)
# Where a correction's process is killed: before or after one of the steps, some are only in a move between shards.
KILL_POINTS = st.none() | st.tuples(
    st.sampled_from(["move_prints", "write_prints", "delete_prints", "erase_remnants"]), st.booleans()
)


@dataclass
class Model:
    prints: set = field(default_factory=set)  # of (subject, finger, template index)
    latents: dict = field(default_factory=dict)  # from id to template index
    active_tokens: dict = field(default_factory=dict)  # from name to id
    attributes: dict = field(default_factory=dict)  # from subject to the value of its one attribute

    def correct(self, kind, old, subject, finger):
        """Return the model after a correction of the print `old`, or of its subject; None if it must be refused."""
        model, subject = deepcopy(self), unicodedata.normalize("NFC", subject)
        is_enrolled = any(item[0] == subject for item in self.prints)
        if kind in ("rename", "merge"):
            if is_enrolled != (kind == "merge") or subject == old[0]:
                return model if kind == "rename" and subject == old[0] else None
            model.prints = {(subject if item[0] == old[0] else item[0], *item[1:]) for item in self.prints}
            if old[0] in model.attributes:
                model.attributes.setdefault(subject, model.attributes[old[0]])
        elif kind == "describe":
            model.attributes[old[0]] = subject
        else:
            model.prints = model.prints - {old} | ({(subject, finger, old[2])} if kind == "update" else set())
        model.drop_orphaned_attributes()
        return model

    def drop_orphaned_attributes(self):
        self.attributes = {
            name: value for name, value in self.attributes.items() if any(item[0] == name for item in self.prints)
        }


class Worker:
    """A process that holds the gallery and its casework open, and runs the methods below on request."""

    def __init__(self, directory, templates):
        self.directory, self.templates = directory, templates
        context = multiprocessing.get_context("fork")
        self.pipe, child_pipe = context.Pipe()
        self.process = context.Process(target=self.serve, args=(child_pipe,), daemon=True)
        self.process.start()
        child_pipe.close()
        self.call("open")

    def call(self, method, *arguments):
        self.pipe.send((method, arguments))
        if not self.pipe.poll(CALL_TIMEOUT_SECONDS):
            os.kill(self.process.pid, signal.SIGABRT)  # its fault handler prints a traceback
            self.process.join()
            pytest.fail(f"{method}{arguments} did not return within {CALL_TIMEOUT_SECONDS} seconds")
        result, error = self.pipe.recv()
        assert error is None, error
        return result

    def stop(self, is_killed):
        if not is_killed:
            self.call("close")
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def serve(self, pipe):
        os.environ["RIDGEFLOW_THREADS"] = "1"
        self.pipe.close()  # the parent's end; otherwise `recv` would block forever after the parent's death
        while True:
            method, arguments = pipe.recv()
            try:
                pipe.send((getattr(self, method)(*arguments), None))
            except Exception:
                pipe.send((None, traceback.format_exc()))

    def open(self):
        self.gallery = rf.Gallery(self.directory, create=False)
        self.desk = Desk(Casework(self.gallery), "Ann")

    def close(self):
        self.desk.casework.close()
        self.gallery.close()

    def enrol(self, items):
        return self.gallery.add_many((subject, self.templates[index], finger) for subject, finger, index in items)

    def remove(self, subject):
        return self.gallery.remove(subject)

    def correct(self, kind, old, subject, finger, kill_point):
        if kill_point:
            name, is_after = kill_point
            owner = Store if name == "write_prints" else corrections
            step = getattr(owner, name)
            setattr(owner, name, lambda *arguments: (is_after and step(*arguments), os._exit(9)))
        data = self.templates[old[2]].to_bytes()
        (enrolled,) = (
            one for one in self.gallery.prints(old[0]) if (one.finger, one.template.to_bytes()) == (old[1], data)
        )
        try:
            match kind:
                case "rename":
                    self.gallery.rename_subject(old[0], subject)
                case "merge":
                    self.gallery.merge_subjects(old[0], into=subject)
                case "update":
                    self.gallery.update_print(enrolled, subject, finger)
                case "remove":
                    self.gallery.remove_print(enrolled)
                case "describe":
                    self.gallery.set_attributes(old[0], {"note": unicodedata.normalize("NFC", subject)})
        except rf.InputError:
            return False
        return True

    def start_searching(self):
        def search_until_stopped():
            while not self.stop_event.wait(0.001):
                self.sightings.append(self.search())

        self.stop_event, self.sightings = threading.Event(), []
        self.executor = ThreadPoolExecutor(1)
        self.search_future = self.executor.submit(search_until_stopped)

    def stop_searching(self):
        self.stop_event.set()
        self.search_future.result()
        self.executor.shutdown()
        return [*self.sightings, self.search()]

    def search(self):
        result = self.gallery.search(self.templates[-1], top=100)
        return result.enrolled, {(candidate.subject, candidate.finger): candidate.score for candidate in result}

    def list_attributes(self):
        subjects = [summary.subject for summary in self.gallery.subjects()]
        return {subject: values["note"] for subject in subjects if (values := self.gallery.get_attributes(subject))}

    def maintain(self):
        return self.gallery.reindex(), self.gallery.check().damage

    def back_up(self, path):
        self.gallery.backup(path)

    def bring_latent(self, index):
        return marks.bring(self.desk, self.templates[index].to_bytes(), "latent.rft", "case").marks[0].id

    def issue_token(self, name):
        return tokens.issue_token(self.desk, name, ["search"]).token.id

    def revoke_token(self, token_id):
        tokens.revoke_token(self.desk, token_id)

    def observe(self):
        latent_ids = {latent.id for latent in marks.list_latents(self.desk)}
        token_names = {token.name for token in tokens.list_tokens(self.desk) if not token.revoked}
        return self.search(), self.list_attributes(), latent_ids, token_names


def test_two_processes_agree_with_a_model(make_template, templates, tmp_path):
    # The last one is the probe.
    pool = [*map(make_template, range(3)), templates[0][0], templates[1][0], make_template(1, 1)]
    scores = [rf.compare(pool[-1], template).score for template in pool]
    with rf.Gallery(tmp_path / "warm-up") as gallery:  # loads the kernels, which the workers inherit
        gallery.add_many(("a", template) for template in pool)
        gallery.search(pool[-1])

    def predict_search(model):
        best_scores = {}
        for subject, finger, index in model.prints:
            best_scores[subject, finger] = max(best_scores.get((subject, finger), -1), scores[index])
        return len(model.prints), best_scores

    class Machine(RuleBasedStateMachine):
        @initialize(shard_count=st.sampled_from([2, 1, 3]))
        def create(self, shard_count):
            self.parent = Path(tempfile.mkdtemp(dir=tmp_path))
            self.directory, self.model, self.backups, self.token_count = self.parent / "people", Model(), [], 0
            self.revoked_names = set()
            rf.Gallery(self.directory, shards=shard_count).close()
            self.start_workers()
            self.enrol(0, [("007", 1, 0), ("007", 2, 1), ("7", 1, 0), ("[b]\n", 0, 3)])
            self.back_up(0)

        def start_workers(self):
            self.workers = [Worker(self.directory, pool) for _ in range(2)]

        def stop_workers(self, is_killed):
            while getattr(self, "workers", None):
                self.workers.pop().stop(is_killed)

        def teardown(self):
            self.stop_workers(is_killed=True)

        @rule(
            process=PROCESSES,
            items=st.lists(st.tuples(SUBJECTS, st.integers(0, 2), TEMPLATE_INDICES), min_size=1, max_size=4),
        )
        def enrol(self, process, items):
            normalized = {(unicodedata.normalize("NFC", subject), *rest) for subject, *rest in items}
            assert self.workers[process].call("enrol", items) == len(normalized - self.model.prints)
            self.model.prints |= normalized

        @rule(process=PROCESSES, subject=SUBJECTS)
        def remove(self, process, subject):
            removed = {item for item in self.model.prints if item[0] == unicodedata.normalize("NFC", subject)}
            assert self.workers[process].call("remove", subject) == len(removed)
            self.model.prints -= removed
            self.model.drop_orphaned_attributes()
            indices = {index for *_, index in removed}
            self.model.latents = {key: index for key, index in self.model.latents.items() if index not in indices}

        @precondition(lambda self: self.model.prints)
        @rule(
            process=PROCESSES,
            kinds=st.lists(
                st.sampled_from(["merge", "rename", "update", "describe", "remove"]), min_size=2, max_size=3
            ),
            data=st.data(),
        )
        def correct_during_searches(self, process, kinds, data):
            for kind in kinds:
                if not self.model.prints:
                    break
                arguments = (
                    kind,
                    *data.draw(st.tuples(st.sampled_from(sorted(self.model.prints)), SUBJECTS, st.integers(0, 2))),
                )
                kill_point, corrected = data.draw(KILL_POINTS), self.model.correct(*arguments)
                self.workers[1 - process].call("start_searching")
                try:
                    assert self.workers[process].call("correct", *arguments, kill_point) == bool(corrected)
                    outcomes = [corrected or self.model]
                except EOFError:  # killed: the correction is whole or absent
                    outcomes = [corrected or self.model, self.model]
                sightings = self.workers[1 - process].call("stop_searching")
                assert all(seen in map(predict_search, (self.model, outcomes[0])) for seen in sightings)
                self.model = next(model for model in outcomes if predict_search(model) == sightings[-1])
                if kill_point:
                    self.reopen_one(process, is_killed=True)

        @rule(process=PROCESSES, index=TEMPLATE_INDICES)
        def bring_latent(self, process, index):
            self.model.latents[self.workers[process].call("bring_latent", index)] = index

        @rule(process=PROCESSES)
        def issue_token(self, process):
            self.token_count += 1
            name = f"Examiner {self.token_count}"
            self.model.active_tokens[name] = self.workers[process].call("issue_token", name)

        @precondition(lambda self: self.model.active_tokens)
        @rule(process=PROCESSES)
        def revoke_token(self, process):
            name = min(self.model.active_tokens)
            self.workers[process].call("revoke_token", self.model.active_tokens.pop(name))
            self.revoked_names.add(name)

        @rule(process=PROCESSES)
        def maintain(self, process):
            assert self.workers[process].call("maintain") == (0, [])

        @rule(process=PROCESSES)
        def back_up(self, process):
            path = self.parent / f"backup {len(self.backups)}"
            self.workers[process].call("back_up", path)
            self.backups.append((path, deepcopy(self.model)))

        @rule(age=st.integers(0, 1), is_killed=st.booleans(), is_copied_by_hand=st.booleans())
        def restore(self, age, is_killed, is_copied_by_hand):
            path, model = self.backups[max(len(self.backups) - 1 - age, 0)]
            with pytest.raises(rf.GalleryError, match="is open"):
                restore_gallery(path, self.directory)
            self.stop_workers(is_killed)
            if is_copied_by_hand:
                shutil.copytree(path, self.directory, dirs_exist_ok=True)
            else:
                restore_gallery(path, self.directory)
            self.model = deepcopy(model)
            for name in self.revoked_names:
                self.model.active_tokens.pop(name, None)
            self.start_workers()

        @rule(process=PROCESSES, is_killed=st.booleans())
        def reopen_one(self, process, is_killed):
            self.workers[process].stop(is_killed)
            self.workers[process] = Worker(self.directory, pool)

        @rule(is_killed=st.booleans(), loses_columns=st.booleans())
        def reopen_both(self, is_killed, loses_columns):
            self.stop_workers(is_killed)
            for path in list(self.directory.rglob("columns-*")) if loses_columns else []:
                path.unlink()
            self.start_workers()

        @invariant()
        def agrees_with_the_model(self):
            model = self.model
            expected = predict_search(model), model.attributes, set(model.latents), set(model.active_tokens)
            assert [worker.call("observe") for worker in self.workers] == [expected] * 2

    options = settings(derandomize=True, deadline=None, max_examples=EXAMPLE_COUNT, stateful_step_count=15)
    run_state_machine_as_test(Machine, settings=options)
