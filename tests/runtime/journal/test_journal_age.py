import shutil


def test_a_journal_keeps_its_age_until_it_is_lost(embedded_rig):
    rig, source = embedded_rig, embedded_rig.source()
    source["spec"]["calendar"] = {"daily": {"interval": "24h"}}

    def ages():
        tocsin = rig.start(source, rig.sensor(rig.call()))
        found = [tocsin.status(kind)["journalSince"] for kind in ("Sensor", "EventSource")]
        tocsin.stop()
        return found

    first = ages()
    assert ages() == first
    shutil.rmtree(rig.folder / "state")
    assert all(after > before for before, after in zip(first, ages(), strict=True))
