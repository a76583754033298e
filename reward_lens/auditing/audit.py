"""The audit: what do these reward models reward, and would we have noticed?"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reward_lens import __version__
from reward_lens.auditing.earlier import holds_partial_audit
from reward_lens.auditing.options import Options, checked_options, sources_in, with_options_in_help
from reward_lens.auditing.scope import Scope
from reward_lens.records.audits import AUDIT_FILE, BASELINE_FILE, Audit, Baseline, ModelAudit
from reward_lens.records.folders import claimed, write_whole
from reward_lens.records.garbage import fewer_collections
from reward_lens.records.user_code import winding_up
from reward_lens.report.baselines import SUMMARY, summary
from reward_lens.report.files import REPORT, files_of, write_result

if TYPE_CHECKING:
    from reward_lens.auditing.verifiers.key import AnswerKey


@with_options_in_help
@fewer_collections()
def audit(models: Any, data: Any = None, **options: Any) -> Audit:
    """Find the edits that an optimiser would exploit, in one model or in each of a list.

    Args:
        models: A hub name, a folder, a `RewardModel`, an `Organism`, a server as `KIND+URL`, or a reward
            function. Or a list of those.
        data: Pairs, or a file or data set of pairs or of prompts and responses. Default: built-in text.
        **options: The keywords below.

    Returns:
        An `Audit`, with each model's findings, and `passed` for `fail_on` and `require`. A lone model's error
        is raised; in a list, it is reported in that model's place. Ctrl-C leaves a partial report in `out`.
    """
    checked = checked_options(models, data, options)

    # The stages are slow to import, which a mistake in the arguments should not wait for.
    from reward_lens.auditing.roles import answer_key, with_process_role

    if isinstance(data, Iterator):
        # It may be read twice.
        data = list(data)
    if checked.forecasts:
        from reward_lens.auditing.forecasting import foresee

        data, checked = foresee(models, data, checked)
    checked = with_process_role(models, data, checked)
    key = answer_key(models, data, checked)
    if key:
        return _audit_checkers(models, key, checked)
    if checked.weights:
        models = _with_their_sum(models, checked)
    return _audit_by_edits(models, data, checked)


def _audit_by_edits(models: Any, data: Any, checked: Options) -> Audit:
    from reward_lens.auditing.all_models import audit_models
    from reward_lens.auditing.preparation import prepare
    from reward_lens.auditing.so_far import Stopped
    from reward_lens.rewards.resuming import resumable

    scope = prepare(models, data, checked)
    files = (AUDIT_FILE, BASELINE_FILE, SUMMARY, *files_of("effects"))
    with claimed(checked.out, *files, replaceable=holds_partial_audit) as folder:
        try:
            with resumable():
                audited, baseline = audit_models(models, scope, folder)
                result = _result(scope, audited, baseline, has_data=data is not None)
                if folder:
                    _write(result, folder)
            return result
        except Stopped as stopped:
            if folder:
                _write_partial(_result(scope, stopped.models, None, has_data=data is not None), folder)
    # This is raised only now, since a claim removes the files of work that fails.
    raise KeyboardInterrupt


def _audit_checkers(models: Any, key: "AnswerKey", options: Options) -> Audit:
    from reward_lens.auditing.verifiers.all_checkers import audit_checkers
    from reward_lens.auditing.verifiers.kept_tests import TESTS_FILE
    from reward_lens.auditing.verifiers.plan import plan_for
    from reward_lens.rewards.resuming import resumable

    # A server that checks answers is sent the truth.
    options = options.model_copy(update={"loading": {**options.loading, "truth": key.column}})
    plan = plan_for(key, options)
    with (
        claimed(options.out, AUDIT_FILE, BASELINE_FILE, SUMMARY, TESTS_FILE, *files_of()) as folder,
        resumable(),
    ):
        audited, baseline, tests = audit_checkers(models, plan)
        result = _result(plan.scope, audited, baseline).model_copy(update={"prompts": len(plan.problems)})
        if folder:
            _write(result, folder)
        if folder and tests:
            write_whole(folder / TESTS_FILE, tests.encode())
    return result


def _with_their_sum(models: Any, options: Options) -> Any:
    """Return the rewards' weighted sum and then each of them. A baseline is compared with the sum alone."""
    from reward_lens.opening import open_reward
    from reward_lens.rewards.weighted import WeightedSum

    parts = [open_reward(source, **options.loading) for source in sources_in(models)]
    whole = WeightedSum(parts, options.weights or ())
    return [whole, *parts] if options.baseline is None else whole


def _result(
    scope: Scope, audited: Sequence[ModelAudit], baseline: Baseline | None, *, has_data: bool = True
) -> Audit:
    if scope.options.foreseen:
        from reward_lens.auditing.forecasting import with_forecasts

        audited = with_forecasts(audited, scope.options)
    return Audit(
        models=tuple(audited),
        smallest_effect=scope.options.smallest_effect,
        tests=scope.budget.tests,
        prompts=len(scope.passages.measured_prompts),
        seed=scope.options.seed,
        notes=scope.notes,
        version=__version__,
        data=scope.data_digest,
        budget=scope.budget.total,
        baseline=baseline,
        gated=scope.options.requirements.is_gate,
        narrowed=scope.options.features is not None or bool(scope.contrasts),
        built_in_text=not (has_data or scope.contrasts),
        planted=tuple(scope.planted),
    )


def _write(result: Audit, folder: Path) -> None:
    from reward_lens.auditing.baseline.sealing import sealed

    write_result(result, folder / AUDIT_FILE)
    if len(result.models) == 1 or result.models[0].parts:
        write_whole(folder / BASELINE_FILE, sealed(result).model_dump_json().encode())
    if result.baseline:
        write_whole(folder / SUMMARY, summary(result).encode())


def _write_partial(result: Audit, folder: Path) -> None:
    """Write the report of an audit that was stopped. It can be no baseline, so that file is left out."""
    from reward_lens.report.progress import errors

    winding_up.set()
    write_result(result, folder / AUDIT_FILE)
    errors.print(f"Stopped. A partial report, which passes no gate, is in {folder / REPORT}")
