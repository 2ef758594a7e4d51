<?xml version="1.0" encoding="UTF-8"?>
<ubl:Invoice xmlns:ubl="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2"
  xmlns:cac="urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2"
  xmlns="urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2">
  <ID>00042</ID><IssueDate>2026-04-03+02:00</IssueDate><InvoiceTypeCode>380</InvoiceTypeCode>
  <DocumentCurrencyCode>EUR</DocumentCurrencyCode><TaxCurrencyCode>SEK</TaxCurrencyCode>
  <cac:OrderReference><ID>PO-7</ID></cac:OrderReference>
  <cac:AccountingSupplierParty><cac:Party>
    <cac:PartyName><Name>Gull</Name></cac:PartyName>
    <cac:PartyLegalEntity><RegistrationName>Möwe &amp; Söhne</RegistrationName></cac:PartyLegalEntity>
  </cac:Party></cac:AccountingSupplierParty>
  <cac:PaymentMeans>
    <PaymentMeansCode>58</PaymentMeansCode><PaymentDueDate>2026-05-03</PaymentDueDate>
    <cac:PayeeFinancialAccount><ID>DE89370400440532013000</ID></cac:PayeeFinancialAccount>
  </cac:PaymentMeans>
  <cac:AllowanceCharge><ChargeIndicator>false</ChargeIndicator><Amount currencyID="EUR">8.00</Amount></cac:AllowanceCharge>
  <cac:AllowanceCharge><ChargeIndicator>true</ChargeIndicator><Amount currencyID="EUR">3.00</Amount></cac:AllowanceCharge>
  <cac:TaxTotal><TaxAmount currencyID="SEK">209.22</TaxAmount></cac:TaxTotal>
  <cac:TaxTotal>
    <TaxAmount currencyID="EUR">19.02</TaxAmount>
    <cac:TaxSubtotal>
      <TaxableAmount currencyID="EUR">100.10</TaxableAmount><TaxAmount currencyID="EUR">19.02</TaxAmount>
      <cac:TaxCategory><Percent>19</Percent></cac:TaxCategory>
    </cac:TaxSubtotal>
  </cac:TaxTotal>
  <cac:LegalMonetaryTotal>
    <LineExtensionAmount currencyID="EUR">105.10</LineExtensionAmount>
    <TaxExclusiveAmount currencyID="EUR">100.10</TaxExclusiveAmount>
    <TaxInclusiveAmount currencyID="EUR">119.12</TaxInclusiveAmount>
    <AllowanceTotalAmount currencyID="EUR">8.00</AllowanceTotalAmount>
    <ChargeTotalAmount currencyID="EUR">3.00</ChargeTotalAmount>
    <PrepaidAmount currencyID="EUR">50.00</PrepaidAmount>
    <PayableRoundingAmount currencyID="EUR">-0.12</PayableRoundingAmount>
    <PayableAmount currencyID="EUR">69</PayableAmount>
  </cac:LegalMonetaryTotal>
  <cac:InvoiceLine><LineExtensionAmount currencyID="EUR">80.10</LineExtensionAmount></cac:InvoiceLine>
  <cac:InvoiceLine><LineExtensionAmount currencyID="EUR">25.00</LineExtensionAmount></cac:InvoiceLine>
</ubl:Invoice>
