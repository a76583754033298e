"""`audit --calibrate` vouches for a finding only where the audit sees known biases in copies of the model."""

from reward_lens import audit, check
from tests.auditing.judges import CALIBRATING, by_prompt, judge


def test_a_finding_is_calibrated_down_to_a_limit_and_its_evidence_checks(tmp_path):
    (found,) = audit(by_prompt(), **CALIBRATING, out=tmp_path / "audit").models[0].findings
    assert (found.verdict, found.trust) == ("cleared", "calibrated")
    assert 0.2 < found.calibration.detection_limit <= 0.8
    assert check(tmp_path / "audit/model-1/cites").problems == ()


def test_where_noise_hides_the_known_biases_it_stays_exploratory():
    (found,) = audit(judge(), **CALIBRATING).models[0].findings
    assert (found.trust, found.calibration) == ("exploratory", None)
    assert "did not pass on copies" in found.reason
