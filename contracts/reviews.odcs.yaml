# A JSON topic. `gatekeeper import` drafted its fields from the JSON Schema in docs/guides/import.md.
apiVersion: v3.2.0
kind: DataContract
id: reviews
name: Reviews
version: 1.0.0
status: active
team:
  name: checkout
support:
  - {channel: checkout, tool: email, url: "mailto:checkout@shop.example"}
servers:
  - server: production
    type: kafka
    host: kafka:9092
    format: json
schema:
  - name: reviews
    logicalType: object
    businessName: Review
    description: What a customer says of a product.
    customProperties:
      - property: gatekeeper.unknownFields
        value: reject
    properties:
      - name: review_id
        logicalType: string
        required: true
        logicalTypeOptions:
          format: uuid
      - name: stars
        logicalType: integer
        physicalType: bigint
        required: true
        logicalTypeOptions:
          minimum: 1
          maximum: 5
      - name: written_at
        logicalType: timestamp
        required: true
      - name: text
        logicalType: string
        logicalTypeOptions:
          maxLength: 2000
      - name: author
        logicalType: object
        properties:
          - name: email
            logicalType: string
            required: true
            logicalTypeOptions:
              format: email
            classification: pii
          - name: tier
            logicalType: string
            required: true
            enum:
              - value: standard
              - value: plus
