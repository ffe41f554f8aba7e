# Debezium's change events for the table public.products. The properties are the table's columns.
apiVersion: v3.2.0
kind: DataContract
id: products
name: Products
version: 1.0.0
status: active
description:
  purpose: Each change to the catalogue, as its database made it.
team:
  name: checkout
support:
  - {channel: checkout, tool: email, url: "mailto:checkout@shop.example"}
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: avro
schema:
  - name: products
    physicalName: shop.public.products
    customProperties:
      - {property: gatekeeper.envelope, value: debezium}
      - {property: gatekeeper.key, value: id}
      - {property: gatekeeper.keyFormat, value: avro}
    properties:
      - {name: id, logicalType: integer, primaryKey: true}
      - name: sku
        logicalType: string
        required: true
        unique: true
        logicalTypeOptions: {pattern: "^[A-Z]{2}-[0-9]{4}$"}
      - name: price
        logicalType: number
        physicalType: decimal(10,2)
        required: true
        logicalTypeOptions: {exclusiveMinimum: 0}
      - name: manual
        logicalType: string
        description: Large, so an update that leaves it alone doesn't carry it.
        logicalTypeOptions: {minLength: 100}
