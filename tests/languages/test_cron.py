import pytest

from tocsin.core.errors import CompileError
from tocsin.core.times import MINUTE, format_time, parse_time
from tocsin.languages.cron import compile_cron


@pytest.mark.parametrize(
    ("text", "zone", "following"),
    [
        ("* * * * *", "UTC", "2026-03-02T00:01:00Z"),
        ("0 9 ? mar Tue", "UTC", "2026-03-03T09:00:00Z"),
        ("0 9 * * *", "Europe/Paris", "2026-03-02T08:00:00Z"),
        ("CRON_TZ=Asia/Tokyo 0 10 * * *", "Europe/Paris", "2026-03-02T01:00:00Z"),
        pytest.param("0 0 20 * FRI", "UTC", "2026-03-06T00:00:00Z", id="day or weekday"),
        pytest.param("0 0 */10 * FRI", "UTC", "2026-03-06T00:00:00Z", id="a step restricts"),
        pytest.param("0 0 * * 1/6", "UTC", "2026-03-09T00:00:00Z", id="the week ends on Saturday"),
    ],
)
def test_the_next_tick(text, zone, following):
    assert format_time(compile_cron(text, zone).after(parse_time("2026-03-02T00:00:00Z"))) == following


@pytest.mark.parametrize("day", ["2026-03-28", "2026-10-24"])
@pytest.mark.parametrize("text", ["30 2 * * *", "*/20 * * * *"])
def test_looking_back_agrees_with_looking_ahead_over_a_clock_change(text, day):
    cron, start = compile_cron(text, "Europe/Paris"), parse_time(f"{day}T22:00:00Z")
    ticks = [cron.after(start - 3000 * MINUTE)]
    while ticks[-1] < start + 400 * MINUTE:
        ticks.append(cron.after(ticks[-1]))
    for moment in range(start, start + 400 * MINUTE, 5 * MINUTE):
        for instant in (moment - 1, moment):
            assert cron.at_or_before(instant) == max(tick for tick in ticks if tick <= instant)
            assert cron.after(instant) == min(tick for tick in ticks if tick > instant)


@pytest.mark.parametrize("text", ["", "@daily", "* * * * * *", "60 * * * *", "0 0 30 2 *", "CRON_TZ=Mars * * * * *"])
def test_a_wrong_schedule_is_refused(text):
    with pytest.raises(CompileError):
        compile_cron(text, "UTC")
