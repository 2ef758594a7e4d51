"""Three people at work in the application, who together commit 50 times a second."""

import datetime
import itertools
import random
import select
import sys
import time
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import transaction

from .models import Deletion, Vendor, VendorBill

RATE = 50


class Office:
    def __init__(self):
        self.random = random.Random(1)
        self.people = list(User.objects.exclude(username="countersign").order_by("id"))
        self.vendors = list(Vendor.objects.order_by("id"))
        self.bills = []
        self.serial = itertools.count(1)

    def line(self):
        return {"description": f"Sundries {next(self.serial)}", "amount": Decimal(self.random.randrange(100, 90000)) / 100}

    def bystander(self):
        """The batch relies on the first half of the vendors, so an edit there would rightly stop it."""
        return self.random.choice(self.vendors[len(self.vendors) // 2:])

    def enter_bill(self, user):
        vendor, due = self.random.choice(self.vendors), datetime.date(2026, 6, 30)
        self.bills.append(VendorBill.enter(user, vendor, f"C-{next(self.serial)}", due, [self.line(), self.line()]))

    def edit_bill(self, user):
        bill = self.bills[-1]
        bill.note = f"Query {next(self.serial)}"
        bill.save_as(user)

    def retotal(self, bill, user):
        bill.total = sum(line.amount for line in bill.lines.all())
        bill.instalments.update(amount=bill.total)
        bill.save_as(user)

    def add_line(self, user):
        bill = self.random.choice(self.bills)
        bill.lines.create(**self.line())
        self.retotal(bill, user)

    def remove_line(self, user):
        bill = self.bills[-1]
        bill.lines.first().delete()
        self.retotal(bill, user)

    def edit_vendor(self, user):
        vendor = self.bystander()
        vendor.phone = f"555-{next(self.serial):04}"
        vendor.save_as(user)

    def relabel_account(self, user):
        vendor = self.bystander()
        vendor.accounts.update(label=f"Account {next(self.serial)}")
        vendor.save_as(user)

    def delete_bill(self, user):
        bill = self.bills.pop(self.random.randrange(len(self.bills)))
        Deletion.objects.create(reference=bill.reference, deleted_by=user)
        bill.delete()

    def tasks(self):
        for user in itertools.cycle(self.people):
            for task in [self.enter_bill, self.edit_bill, self.edit_bill, self.add_line, self.edit_vendor,
                         self.enter_bill, self.remove_line, self.relabel_account, self.delete_bill]:
                yield task, user


def work():
    """Works until standard input ends, and then prints the commits and the seconds that they took."""
    office = Office()
    print("ready", flush=True)
    began = time.monotonic()
    for commits, (task, user) in enumerate(office.tasks(), 1):
        with transaction.atomic():
            task(user)
        wait = began + commits / RATE - time.monotonic()
        if select.select([sys.stdin], [], [], max(wait, 0))[0]:
            print(commits, time.monotonic() - began)
            return
