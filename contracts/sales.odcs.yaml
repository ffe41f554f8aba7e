# What an amount means is part of the promise, and consumers get 30 days' notice of a break.
apiVersion: v3.2.0
kind: DataContract
id: sales
name: Sales
version: 1.0.0
status: active
description:
  purpose: One record for each completed sale, for finance and reporting.
team:
  name: revenue
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: avro
customProperties:
  - {property: gatekeeper.noticePeriod, value: 30 days}
schema:
  - name: Sale
    physicalName: sales
    physicalType: topic
    properties:
      - name: sale_id
        logicalType: string
        required: true
        unique: true
      - name: amount
        logicalType: number
        physicalType: decimal(12,2)
        required: true
        description: What the customer paid.
        logicalTypeOptions: {minimum: 0}
        customProperties:
          - {property: gatekeeper.meaning, value: "EUR, VAT included"}
      - name: country
        logicalType: string
        required: true
        description: Where the sale is taxed, as ISO 3166-1 alpha-2.
        enum: [{value: DE}, {value: ES}, {value: FR}, {value: NL}, {value: "NO"}]
      - name: sold_at
        logicalType: timestamp
        required: true
slaProperties:
  - {property: freshness, value: 20, unit: min, element: Sale.sold_at}
  - {property: retention, value: 10, unit: y}
