# The demo's contract. Its windows are seconds long, so that there are verdicts to watch.
apiVersion: v3.2.0
kind: DataContract
id: payments
version: 1.0.0
status: active
team:
  name: checkout
servers:
  - {server: sandbox, type: kafka, host: "localhost:9092", format: avro}
customProperties:
  - {property: gatekeeper.window, value: 2s}
  - {property: gatekeeper.grace, value: 1s}
schema:
  - name: Payment
    physicalName: payments
    quality:
      - {metric: rowCount, mustBeGreaterThan: 0}
    properties:
      - {name: payment_id, logicalType: string, physicalType: uuid, primaryKey: true}
      - name: amount
        logicalType: number
        physicalType: decimal(10,2)
        required: true
        logicalTypeOptions: {exclusiveMinimum: 0}
      - name: currency
        logicalType: string
        required: true
        enum: [{value: EUR}, {value: GBP}, {value: USD}]
      - name: email
        logicalType: string
        classification: confidential
        logicalTypeOptions: {format: email}
      - {name: paid_at, logicalType: timestamp, required: true}
slaProperties:
  - {property: freshness, value: 3, unit: s, element: Payment.paid_at}
