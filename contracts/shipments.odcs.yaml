# Three event types on one topic, each with rules of its own. The Kafka key is the parcel, so its events stay in order.
apiVersion: v3.2.0
kind: DataContract
id: shipments
name: Shipments
version: 1.0.0
status: active
description:
  purpose: What happens to each parcel, from its label to its door.
team:
  name: checkout
support:
  - {channel: checkout, tool: email, url: "mailto:checkout@shop.example"}
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: avro
customProperties:
  - {property: avroNamespace, value: shop.shipments}
  - {property: gatekeeper.subjectStrategy, value: TopicRecordNameStrategy}
  - {property: gatekeeper.keyFormat, value: string}
schema:
  - name: Labelled
    physicalName: shipments
    customProperties:
      - {property: gatekeeper.key, value: parcel_id}
    properties:
      - {name: parcel_id, logicalType: string, required: true, unique: true}
      - {name: grams, logicalType: integer, required: true, logicalTypeOptions: {minimum: 1, maximum: 31500}}
  - name: Scanned
    physicalName: shipments
    customProperties:
      - {property: gatekeeper.key, value: parcel_id}
    properties:
      - {name: parcel_id, logicalType: string, required: true}
      - {name: depot, logicalType: string, required: true, logicalTypeOptions: {pattern: "^[A-Z]{3}$"}}
      - {name: scanned_at, logicalType: timestamp, required: true}
  - name: Delivered
    physicalName: shipments
    customProperties:
      - {property: gatekeeper.key, value: parcel_id}
    properties:
      - {name: parcel_id, logicalType: string, required: true, unique: true}
      - {name: signed_by, logicalType: string, classification: confidential}
slaProperties:
  - {property: freshness, value: 1, unit: h, element: Scanned.scanned_at}
