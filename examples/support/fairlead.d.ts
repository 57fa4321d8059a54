// Written by `fairlead types` from the catalog's prompts. Run it again when they change.

declare global {
  interface FairleadPrompts {
    support: {
      data: {
        team: NonNullable<unknown> | null;
        urgent?: unknown;
      };
      value: string;
    };
    triage: {
      data: {
        message: NonNullable<unknown> | null;
      };
      value: {
        team: "billing" | "shipping" | "other";
        urgent: boolean;
      };
    };
  }
}

export {};
