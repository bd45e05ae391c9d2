"""Reads times as people type them, and steps through cron lines, rightly across daylight saving."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from agentpark.core.errors import UsageError, not_found

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\b"
_CHINESE = str.maketrans({"年": "-", "月": "-", "日": " ", "：": ":"})
_ADVICE = "Write it as '2030-03-04 17:30', 'tomorrow 9am' or 'in 10 minutes'"
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def zone_named(name: str | None) -> tzinfo:
    """The zone with that name in any letter case, or this machine's."""
    if not name:
        from tzlocal import get_localzone

        return get_localzone()
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
    if found := known.get(name.strip().lower().replace(" ", "_")):
        return ZoneInfo(found)
    cities = [zone for lower, zone in known.items() if lower.endswith(f"/{name.lower().replace(' ', '_')}")]
    raise not_found("time zone", name, cities or known.values())


def cron_times(line: str, zone: tzinfo, after: float) -> Iterator[float]:
    from cronsim import CronSim, CronSimError

    try:
        moments = CronSim(_MACROS.get(line.strip().lower(), line), datetime.fromtimestamp(after, zone))
    except CronSimError as error:
        raise UsageError(f"'{line}' is not a cron line: {error}. Write minute, hour, day, month, weekday.") from None
    # Begun in the second pass of a repeated hour, the library offers times of the first.
    return (stamp for moment in moments if (stamp := moment.timestamp()) > after)


def read_time(typed: str | datetime | date, zone: tzinfo, now: float) -> float:
    """The one moment that `typed` can mean."""
    if isinstance(typed, date):
        return _placed(typed if isinstance(typed, datetime) else datetime.combine(typed, time()), zone)
    text = " ".join(typed.translate(_CHINESE).split())
    if text.lower() == "now":
        return now
    if re.fullmatch(rf"in( {_SPAN}( and|,)?)+", text.lower()):
        return now + sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_SPAN, text.lower()))
    return _placed(_read_calendar(text, datetime.fromtimestamp(now, zone).replace(tzinfo=None)), zone)


def _read_calendar(typed: str, now: datetime) -> datetime:
    today = datetime.combine(now.date(), time())
    text = re.sub(r"(?i)\btoday\b", f"{today:%Y-%m-%d}", re.sub(r"(?i)\bnoon\b", "12:00", typed))
    text = re.sub(r"(?i)\btomorrow\b", f"{today + timedelta(days=1):%Y-%m-%d}", text)
    # dateutil reads "UTC+8" as POSIX does, eight hours behind.
    text = re.sub(r"(?i)\b(?:UTC|GMT) ?(?=[+-]\d)", "", text)
    if re.fullmatch(r"(at )?\d{1,4}", text) or re.search(r"\b\d\d?[./-]\d\d?[./-]\d\d(?!\d)", text):
        raise UsageError(f"'{typed}' is ambiguous: which number is the hour, the day or the year? {_ADVICE}.")
    moment = _parse(typed, text, today)
    if not re.match(r"\d{4}", text) and (other := _parse(typed, text, today, dayfirst=True)) != moment:
        raise UsageError(
            f"'{typed}' is ambiguous: {moment.day} {moment:%B} or {other.day} {other:%B}? "
            f"Write '{moment:%Y-%m-%d %H:%M}' or '{other:%Y-%m-%d %H:%M}'."
        )
    # What leaves out the day or the year means its next occurrence.
    for later in (today + timedelta(days=1), datetime(today.year + 1, 1, 1)):
        if moment.tzinfo is None and moment < now:
            moment = _parse(typed, text, later)
    return moment


def _parse(typed: str, text: str, default: datetime, *, dayfirst: bool = False) -> datetime:
    from dateutil import parser

    def offset(name: str | None, seconds: int | None) -> int | None:
        if name and seconds is None:
            raise UsageError(f"'{name}' can mean several zones. Leave it out, and set timezone='Area/City'.")
        return seconds

    try:
        return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=offset)
    except (ValueError, OverflowError) as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError(f"'{typed}' is not a date and time. {_ADVICE}.") from None


def _placed(moment: datetime, zone: tzinfo) -> float:
    if moment.tzinfo:
        return moment.timestamp()
    first, second = moment.replace(tzinfo=zone), moment.replace(tzinfo=zone, fold=1)
    if first.timestamp() > second.timestamp():
        raise UsageError(f"{moment} does not exist in {zone}: the clocks jump over it. Choose another time.")
    if first.timestamp() < second.timestamp():
        raise UsageError(f"{moment} is ambiguous: it comes twice in {zone}. Write '{first}' or '{second}'.")
    return first.timestamp()
