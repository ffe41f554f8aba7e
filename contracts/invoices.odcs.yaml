# A topic that Kafka Connect's JSON converter writes. The properties describe each record's payload.
apiVersion: v3.2.0
kind: DataContract
id: invoices
name: Invoices
version: 1.0.0
status: active
description:
  purpose: Each invoice that billing issues, copied from its database by a JDBC source connector.
team:
  name: revenue
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: json
schema:
  - name: Invoice
    physicalName: invoices
    physicalType: topic
    customProperties:
      - {property: gatekeeper.envelope, value: connect}
    properties:
      - name: invoice_id
        logicalType: integer
        physicalType: bigint
        primaryKey: true
      - name: total
        logicalType: number
        physicalType: decimal(12,2)
        required: true
        description: The converter writes it in base64, and the wrapper's schema gives its scale.
        logicalTypeOptions: {minimum: 0}
      - name: issued_at
        logicalType: timestamp
        required: true
      - name: due_on
        logicalType: date
        required: true
        logicalTypeOptions: {exclusiveMaximum: infinity}
      - name: paid_at
        logicalType: timestamp
        description: A plain number in the database, so the wrapper's schema can't say that it is a time.
        customProperties:
          - {property: gatekeeper.epochUnit, value: seconds}
    quality:
      - id: paid_after_issue
        type: sql
        query: SELECT COUNT(*) FROM {object} WHERE paid_at < issued_at
        mustBe: 0
slaProperties:
  - {property: freshness, value: 1, unit: d, element: Invoice.issued_at}
