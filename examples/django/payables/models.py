from django.conf import settings
from django.db import models


class Stamped(models.Model):
    """A record that says who last saved it. Its child rows do not."""

    updated_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True

    def save_as(self, user):
        self.updated_by = user
        self.save()


class Vendor(Stamped):
    code = models.CharField(max_length=20, unique=True)
    name = models.CharField(max_length=200)
    phone = models.CharField(max_length=40, blank=True)


class BankAccount(models.Model):
    vendor = models.ForeignKey(Vendor, models.CASCADE, related_name="accounts")
    iban = models.CharField(max_length=34)
    label = models.CharField(max_length=200)


class VendorBill(Stamped):
    vendor = models.ForeignKey(Vendor, models.PROTECT)
    reference = models.CharField(max_length=40, db_index=True)
    total = models.DecimalField(max_digits=12, decimal_places=2)
    note = models.TextField(blank=True)

    @classmethod
    def enter(cls, user, vendor, reference, due, lines):
        total = sum(line["amount"] for line in lines)
        bill = cls.objects.create(updated_by=user, vendor=vendor, reference=reference, total=total)
        BillLine.objects.bulk_create(BillLine(bill=bill, **line) for line in lines)
        Instalment.objects.create(bill=bill, due=due, amount=total)
        Approval.objects.create(document=bill)
        return bill


class BillLine(models.Model):
    bill = models.ForeignKey(VendorBill, models.CASCADE, related_name="lines")
    description = models.CharField(max_length=200)
    amount = models.DecimalField(max_digits=12, decimal_places=2)


class Instalment(models.Model):
    bill = models.ForeignKey(VendorBill, models.CASCADE, related_name="instalments")
    due = models.DateField()
    amount = models.DecimalField(max_digits=12, decimal_places=2)


class Approval(models.Model):
    document = models.ForeignKey(VendorBill, models.CASCADE)
    state = models.CharField(max_length=20, default="pending")


class Deletion(models.Model):
    """Who deleted a bill, which its own stamp can no longer say."""

    reference = models.CharField(max_length=40)
    deleted_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
