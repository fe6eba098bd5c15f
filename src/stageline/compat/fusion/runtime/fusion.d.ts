// What `javascript_index` and `javascript_query` scripts use most. The workbench completes names from it.

declare namespace Fusion {
  interface PipelineDocument {
    getId(): string;
    setId(id: string): PipelineDocument;
    hasField(name: string): boolean;
    /** The field's first value, or null. */
    getFirstFieldValue(name: string): unknown;
    getFieldValues(name: string): unknown[];
    getFirstField(name: string): PipelineField;
    getLastField(name: string): PipelineField;
    getFields(name: string): PipelineField[];
    getFieldNames(): string[];
    /** Add a value after those that the field has. */
    addField(name: string, value: unknown): PipelineDocument;
    addFields(name: string, values: unknown[]): PipelineDocument;
    /** Replace the field's values. */
    setField(name: string, value: unknown): PipelineDocument;
    setFields(name: string, values: unknown[]): PipelineDocument;
    removeFields(name: string): unknown;
    getMetadata(key: string): unknown;
    addMetadata(key: string, value: unknown): PipelineDocument;
    addCommand(command: string, params: object): PipelineDocument;
  }

  interface PipelineField {
    getName(): string;
    getValue(): unknown;
  }

  /** Kept beside the record, for later stages. */
  interface PipelineContext {
    get(key: string): unknown;
    put(key: string, value: unknown): unknown;
  }

  interface QueryRequest {
    hasParam(name: string): boolean;
    /** The parameter's first value, or null. */
    getFirstParam(name: string): string;
    getParam(name: string): string[];
    /** Add a value after those that the parameter has. */
    addParam(name: string, value: unknown): unknown;
    /** Replace the parameter's values. */
    putSingleParam(name: string, value: unknown): unknown;
    removeParam(name: string): unknown;
  }
}
