# A compacted topic: a repeated key is an update, and a tombstone deletes the customer.
apiVersion: v3.2.0
kind: DataContract
id: customers
name: Customers
version: 1.0.0
status: active
description:
  purpose: The current state of each customer, keyed by customer_id.
team:
  name: accounts
support:
  - {channel: accounts, tool: email, url: "mailto:accounts@shop.example"}
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: avro
schema:
  - name: Customer
    physicalName: customers
    physicalType: topic
    customProperties:
      - {property: gatekeeper.changelog, value: true}
    properties:
      - name: customer_id
        logicalType: integer
        physicalType: bigint
        primaryKey: true
      - name: email
        logicalType: string
        required: true
        classification: confidential
        description: Its values never show in reasons or logs.
        logicalTypeOptions: {format: email, maxLength: 254}
      - name: tier
        logicalType: string
        required: true
        enum: [{value: standard}, {value: plus}]
      - name: joined_on
        logicalType: date
        required: true
      - name: updated_at
        logicalType: timestamp
        required: true
