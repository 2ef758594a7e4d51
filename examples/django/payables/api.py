from django.urls import path
from rest_framework import generics, serializers

from .models import BillLine, Vendor, VendorBill


class LineSerializer(serializers.ModelSerializer):
    class Meta:
        model = BillLine
        fields = ["description", "amount"]


class BillSerializer(serializers.ModelSerializer):
    vendor = serializers.SlugRelatedField(slug_field="code", queryset=Vendor.objects.all())
    due = serializers.DateField(write_only=True)
    lines = LineSerializer(many=True, allow_empty=False)

    class Meta:
        model = VendorBill
        fields = ["id", "vendor", "reference", "due", "lines"]

    def create(self, validated_data):
        return VendorBill.enter(self.context["request"].user, **validated_data)


urlpatterns = [path("bills/", generics.CreateAPIView.as_view(serializer_class=BillSerializer))]
