# A draft for the demo's console. It is not registered, and its topic doesn't exist yet.
apiVersion: v3.2.0
kind: DataContract
id: refunds
version: 0.1.0
status: draft
description:
  purpose: One record for each payment that is paid back, wholly or in part.
team:
  name: support
servers:
  - {server: sandbox, type: kafka, host: "localhost:9092", format: avro}
schema:
  - name: Refund
    physicalName: refunds
    properties:
      - {name: refund_id, logicalType: string, physicalType: uuid, primaryKey: true}
      - name: payment_id
        logicalType: string
        physicalType: uuid
        required: true
        description: The payment that is paid back.
        relationships:
          - to: payments#payments.payment_id
      - {name: amount, logicalType: number, physicalType: "decimal(10,2)", required: true}
      - {name: reason, logicalType: string, description: As the agent typed it.}
      - {name: refunded_at, logicalType: timestamp, required: true}
