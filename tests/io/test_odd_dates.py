"""One blank, stray or ambiguous date in a table changes no other basket's."""

import pytest

from nextevent import InputError
from nextevent.core.events import CLOSED
from tests.support.events import at


def dated(*days):
    return "order,customer,date,item\n" + "".join(f"{n},a,{d},x\n" for n, d in enumerate(days))


def closes(found):
    assert not found.refused
    return [(int(e.basket), e.time) for e in found.events if e.type == CLOSED]


@pytest.mark.parametrize("blank", ["", "N/A", "0000-00-00 00:00:00"])
def test_an_undated_basket_stays_beside_its_neighbour_and_moves_no_other(read, blank):
    found = read(dated("2024-01-03", "2024-01-01", blank, "2024-01-02"))
    days = [at(f"2024-01-0{n}") for n in (1, 2, 3)]
    assert closes(found) == [(1, days[0]), (2, None), (3, days[1]), (0, days[2])]


@pytest.mark.parametrize("form", ["{:02}/03/2024", "03/{:02}/2024"])
def test_one_date_written_the_other_way_changes_no_other(read, form):
    days = range(10, 20)
    stray = "03/25/2024" if form.startswith("{") else "25/03/2024"
    found = read(dated(stray, *map(form.format, days)))
    assert [time for _, time in closes(found)] == [at(f"2024-03-{n:02}") for n in (*days, 25)]
    with pytest.raises(InputError, match="--date-order"):  # Here no other date says which is right.
        read(dated(stray, *map(form.format, range(1, 12))))


def test_a_spreadsheets_day_beside_a_clock(read):
    assert read("order,date,time,item\n1,45364,09:30,x\n").events[0].time == at("2024-03-13 09:30")


def test_dates_that_fit_both_ways_are_taken_to_be_close_together_or_monthly(read):
    assert closes(read(dated("03/01/2024", "03/02/2024", "03/05/2024")))[2] == (2, at("2024-03-05"))
    assert closes(read(dated("01/02/2024", "01/03/2024", "01/04/2024")))[2] == (2, at("2024-04-01"))


@pytest.mark.parametrize("name", ["timestamp", "unix", "sold_at"])
def test_epoch_seconds_are_read_as_meant_beside_milliseconds(read, name):
    found = read(dated(1710320400, 1710320300_000).replace("date", name))
    assert closes(found) == [(1, 1710320300_000), (0, 1710320400_000)]


@pytest.mark.parametrize(
    "dates",
    [("202401150000", "202402030000"), ("15012024", "03022024"), ("15012024", "3022024")],
)
def test_dates_without_separators_are_no_epoch_times(read, dates):
    rows = "".join(f"ann,{date},{item}\n" for date in dates for item in ("tea", "jam"))
    times = {each.time for each in read("customer,date,item\n" + rows).events}
    assert times == {at("2024-01-15"), at("2024-02-03")}


def test_a_short_year_that_may_be_first_stops_the_run(read):
    rows = "".join(f"ann,{date},tea\n" for date in ("24/01/15", "24/02/03", "24/03/01"))
    with pytest.raises(InputError, match="year first"):
        read("customer,date,item\n" + rows)


def test_a_date_on_the_first_row_alone_dates_the_whole_order(read):
    rows = "ann,2024-01-15,tea\nann,,milk\nann,2024-02-15,jam\nann,,bread\n"
    assert read("customer,date,item\n" + rows).items == [["tea", "milk"], ["jam", "bread"]]
