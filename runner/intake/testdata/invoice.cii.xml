<?xml version="1.0" encoding="UTF-8"?>
<rsm:CrossIndustryInvoice xmlns:rsm="urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100"
  xmlns="urn:un:unece:uncefact:data:standard:ReusableAggregateBusinessInformationEntity:100"
  xmlns:udt="urn:un:unece:uncefact:data:standard:UnqualifiedDataType:100">
  <rsm:ExchangedDocumentContext><GuidelineSpecifiedDocumentContextParameter><ID>urn:cen.eu:en16931:2017</ID></GuidelineSpecifiedDocumentContextParameter></rsm:ExchangedDocumentContext>
  <rsm:ExchangedDocument>
    <ID>00042</ID><TypeCode>380</TypeCode>
    <IssueDateTime><udt:DateTimeString format="102">20260403</udt:DateTimeString></IssueDateTime>
  </rsm:ExchangedDocument>
  <rsm:SupplyChainTradeTransaction>
    <IncludedSupplyChainTradeLineItem><SpecifiedLineTradeSettlement><SpecifiedTradeSettlementLineMonetarySummation>
      <LineTotalAmount>80.10</LineTotalAmount>
    </SpecifiedTradeSettlementLineMonetarySummation></SpecifiedLineTradeSettlement></IncludedSupplyChainTradeLineItem>
    <IncludedSupplyChainTradeLineItem><SpecifiedLineTradeSettlement><SpecifiedTradeSettlementLineMonetarySummation>
      <LineTotalAmount>25.00</LineTotalAmount>
    </SpecifiedTradeSettlementLineMonetarySummation></SpecifiedLineTradeSettlement></IncludedSupplyChainTradeLineItem>
    <ApplicableHeaderTradeAgreement>
      <SellerTradeParty><Name>Möwe &amp; Söhne</Name></SellerTradeParty>
      <BuyerOrderReferencedDocument><IssuerAssignedID>PO-7</IssuerAssignedID></BuyerOrderReferencedDocument>
    </ApplicableHeaderTradeAgreement>
    <ApplicableHeaderTradeSettlement>
      <TaxCurrencyCode>SEK</TaxCurrencyCode><InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
      <SpecifiedTradeSettlementPaymentMeans>
        <TypeCode>58</TypeCode>
        <PayerPartyDebtorFinancialAccount><IBANID>DE00111111111111111111</IBANID></PayerPartyDebtorFinancialAccount>
        <PayeePartyCreditorFinancialAccount><IBANID>DE89 3704 0044 0532 0130 00</IBANID></PayeePartyCreditorFinancialAccount>
      </SpecifiedTradeSettlementPaymentMeans>
      <ApplicableTradeTax><CalculatedAmount>19.02</CalculatedAmount><BasisAmount>100.10</BasisAmount><RateApplicablePercent>19</RateApplicablePercent></ApplicableTradeTax>
      <SpecifiedTradeAllowanceCharge><ChargeIndicator><udt:Indicator>false</udt:Indicator></ChargeIndicator><ActualAmount>8.00</ActualAmount></SpecifiedTradeAllowanceCharge>
      <SpecifiedTradeAllowanceCharge><ChargeIndicator><udt:Indicator>true</udt:Indicator></ChargeIndicator><ActualAmount>3.00</ActualAmount></SpecifiedTradeAllowanceCharge>
      <SpecifiedTradePaymentTerms><DueDateDateTime><udt:DateTimeString format="102">20260503</udt:DateTimeString></DueDateDateTime></SpecifiedTradePaymentTerms>
      <SpecifiedTradeSettlementHeaderMonetarySummation>
        <LineTotalAmount>105.10</LineTotalAmount>
        <ChargeTotalAmount>3.00</ChargeTotalAmount>
        <AllowanceTotalAmount>8.00</AllowanceTotalAmount>
        <TaxBasisTotalAmount>100.10</TaxBasisTotalAmount>
        <TaxTotalAmount currencyID="SEK">209.22</TaxTotalAmount>
        <TaxTotalAmount currencyID="EUR">19.02</TaxTotalAmount>
        <RoundingAmount>-0.12</RoundingAmount>
        <GrandTotalAmount>119.12</GrandTotalAmount>
        <TotalPrepaidAmount>50.00</TotalPrepaidAmount>
        <DuePayableAmount>69.00</DuePayableAmount>
      </SpecifiedTradeSettlementHeaderMonetarySummation>
    </ApplicableHeaderTradeSettlement>
  </rsm:SupplyChainTradeTransaction>
</rsm:CrossIndustryInvoice>
