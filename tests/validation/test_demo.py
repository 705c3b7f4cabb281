import json


def test_the_demo_goes_from_the_table_to_a_passed_validation(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "strainforge-demo"

    outcome = cli("demo")

    assert outcome.status == 0
    assert f"The report is {folder / 'report.html'}" in outcome.out
    result = json.loads((folder / "report.json").read_text())
    assert (result["passed"], result["samples"]) == (True, 1308)
    assert result["rmse_device"] < 0.01
    for product in ("report.html", "c/isf.c", "firmware/firmware.bin"):
        assert (folder / product).stat().st_size > 1000
