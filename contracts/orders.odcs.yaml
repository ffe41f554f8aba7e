# Nested records, with most kinds of rule. `gatekeeper coverage` says how each is enforced.
apiVersion: v3.2.0
kind: DataContract
id: orders
name: Orders
version: 1.0.0
status: active
description:
  purpose: One record for each order that a customer places.
team:
  name: checkout
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: avro
schema:
  - name: Order
    physicalName: orders
    physicalType: topic
    customProperties:
      - {property: namespace, value: example.shop}
      - {property: gatekeeper.window, value: 5 min}
    quality:
      - metric: rowCount
        mustBeGreaterThan: 0
        description: The shop is never silent for five minutes.
      - id: discount_within_total
        type: sql
        query: SELECT COUNT(*) FROM {object} WHERE discount > total
        mustBe: 0
      - type: text
        description: Totals are reconciled with the ledger every night.
    properties:
      - name: order_id
        logicalType: string
        physicalType: uuid
        primaryKey: true
        description: Also the Kafka key, so that a repeat lands in the same partition.
      - name: placed_at
        logicalType: timestamp
        required: true
      - name: status
        logicalType: string
        required: true
        enum:
          - value: placed
          - value: paid
          - value: cancelled
      - name: total
        logicalType: number
        physicalType: decimal(12,2)
        required: true
        logicalTypeOptions: {minimum: 0, maximum: 100000}
      - name: discount
        logicalType: number
        physicalType: decimal(12,2)
        logicalTypeOptions: {exclusiveMinimum: 0}
      - name: coupon
        logicalType: string
        quality:
          - metric: invalidValues
            arguments: {pattern: "^[A-Z0-9]{4,12}$"}
            mustBe: 0
            severity: warning
      - name: customer
        logicalType: object
        required: true
        properties:
          - name: id
            logicalType: integer
            physicalType: bigint
            required: true
          - name: email
            logicalType: string
            classification: confidential
            logicalTypeOptions: {format: email}
            quality:
              - metric: nullValues
                mustBeLessThan: 20
                unit: percent
      - name: items
        logicalType: array
        required: true
        logicalTypeOptions: {minItems: 1, maxItems: 200}
        items:
          name: Item
          logicalType: object
          properties:
            - name: sku
              logicalType: string
              required: true
              logicalTypeOptions: {pattern: "^[A-Z]{3}-\\d{4}$"}
            - name: qty
              logicalType: integer
              required: true
              logicalTypeOptions: {minimum: 1}
slaProperties:
  - {property: freshness, value: 5, unit: min, element: Order.placed_at}
support:
  - {channel: "#checkout", tool: slack, url: "https://chat.example/checkout"}
