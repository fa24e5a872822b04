$schema: https://json-schema.org/draft/2020-12/schema
description: One row of the tissue table, without its empty cells. All but the name are paths.
type: object
additionalProperties: false
required: [tissue, expression]

properties:
  tissue: {type: string, maxLength: 100}
  expression: {type: string}
  covariates: {type: string}
  annotation: {type: string}
  keep: {type: string}
  remove: {type: string}
  id_map: {type: string}
  genes: {type: string}
