# A Protobuf topic. Each field states its number, and `gatekeeper compile` writes the .proto file.
apiVersion: v3.2.0
kind: DataContract
id: rides
name: Rides
version: 1.0.0
status: active
description:
  purpose: One record for each finished ride, for billing.
team:
  name: checkout
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: protobuf
schema:
  - name: Ride
    physicalName: rides
    physicalType: topic
    customProperties:
      - {property: protobufPackage, value: mobility.v1}
      - {property: protobufReserved, value: [4, driver_name]}
    properties:
      - name: ride_id
        logicalType: string
        required: true
        unique: true
        # A plain string that is absent is empty, and not null. This is the rule that demands a value.
        logicalTypeOptions: {minLength: 1}
        customProperties:
          - {property: protobufNumber, value: 1}
      - name: vehicle
        logicalType: string
        physicalType: enum
        required: true
        enum: [{value: BIKE}, {value: SCOOTER}]
        customProperties:
          - {property: protobufNumber, value: 2}
          - {property: protobufEnum, value: {VEHICLE_UNSPECIFIED: 0, BIKE: 1, SCOOTER: 2}}
      - name: fare_cents
        logicalType: integer
        physicalType: int64
        required: true
        description: Zero for a free ride.
        logicalTypeOptions: {minimum: 0}
        customProperties:
          - {property: protobufNumber, value: 3}
          - {property: protobufPresence, value: explicit}
      - name: ended_at
        logicalType: timestamp
        required: true
        customProperties:
          - {property: protobufNumber, value: 5}
      - name: card_token
        logicalType: string
        classification: restricted
        customProperties:
          - {property: protobufNumber, value: 6}
          - {property: protobufOneof, value: payment}
      - name: voucher
        logicalType: string
        logicalTypeOptions: {pattern: "^[A-Z0-9]{8}$"}
        customProperties:
          - {property: protobufNumber, value: 7}
          - {property: protobufOneof, value: payment}
slaProperties:
  - {property: freshness, value: 15, unit: min, element: Ride.ended_at}
